/* See glue.h. */
#include "runtime/collector.h"

    .globl glue_enter, glue_first_call, glue_dispatch_miss, glue_checked_barrier, glue_object_barrier

#ifdef __x86_64__
    .intel_syntax noprefix

.macro begin_function name
    .text
    .balign 16
    .type \name, @function
\name:
    .cfi_startproc
.endm

.macro end_function name
    .cfi_endproc
    .size \name, . - \name
.endm

begin_function glue_enter
    mov rax, rdi
    jmp qword ptr [rax]
end_function glue_enter

/* Calls resolver(rax, the first argument). The collector finds the other arguments on the stack. */
.macro resolving_thunk name, resolver
begin_function \name
    push rbp
    .cfi_def_cfa_offset 16
    .cfi_offset rbp, -16
    mov rbp, rsp
    .cfi_def_cfa_register rbp
    .irp argument, rdi, rsi, rdx, rcx, r8, r9
    push \argument
    .endr
    mov rsi, rdi
    mov rdi, rax
    call \resolver
    .irp argument, r9, r8, rcx, rdx, rsi, rdi
    pop \argument
    .endr
    pop rbp
    .cfi_def_cfa rsp, 8
    jmp rax
end_function \name
.endm

resolving_thunk glue_first_call, method_first_call
resolving_thunk glue_dispatch_miss, dispatch_miss

/* Stores rsi at rdi, and marks that address's card. A checked barrier marks none for an integer. */
.macro barrier_body name, checked, template
    mov qword ptr [rdi], rsi
    .if \checked
    test sil, 1
    jz 9f
    .endif
    .if \template
    movabs rax, 0x1122334455667788
.L\name\()_patched:
    .else
    mov rax, qword ptr [rip + collector_card_bias]
    .endif
    shr rdi, CARD_SHIFT
    mov byte ptr [rax + rdi], 1
9:  ret
.endm

/* Both forms of a barrier, and the struct barrier_code that describes them. */
.macro barrier name, checked
begin_function \name\()_in_place
    barrier_body \name, \checked, 0
end_function \name\()_in_place

    .section .rodata
    .balign 16
.L\name\()_start:
    barrier_body \name, \checked, 1
    .balign 16, 0xCC
.L\name\()_end:

    .section .data.rel.ro, "aw"
    .balign 8
\name:
    .quad \name\()_in_place, .L\name\()_start
    .quad .L\name\()_end - .L\name\()_start, .L\name\()_patched - 8 - .L\name\()_start
.endm

barrier glue_checked_barrier, 1
barrier glue_object_barrier, 0

#else
    .text
    .balign 16
glue_enter:
glue_first_call:
glue_dispatch_miss:
glue_checked_barrier:
glue_object_barrier:
    .zero 32
#endif

    .section .note.GNU-stack, "", %progbits
