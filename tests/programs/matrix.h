/* Between the link matrix's host and its workload. */
#ifndef TESTS_PROGRAMS_MATRIX_H
#define TESTS_PROGRAMS_MATRIX_H

#ifdef __cplusplus
extern "C" {
#endif

/* Returns 0 if it ran. */
__attribute__((visibility("default"))) int matrix_workload(void);

#ifdef __cplusplus
}
#endif

#endif
