#include "server/recordings/load.h"

#include <dirent.h>
#include <sys/stat.h>

#include "server/base/limits.h"
#include "server/json/reader.h"
#include "server/recordings/survey.h"

struct loading {
    struct recording *recording;
    struct definition_pool pool;
    struct block_fetcher fetcher;
    char *session_id;
    int64_t unpacked_left; /* so that a small file of blocks that all unpack to the most does not take hours */
};

void path_list_free(path_list *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        free(paths->items[i]);
    free(paths->items);
}

static int is_recording_file(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');
    return suffix && strcmp(suffix, RECORDING_SUFFIX) == 0;
}

path_list recording_files_in(const char *folder)
{
    path_list paths = {0};
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_recording_file, alphasort);
    for (int i = 0; i < count; i++) {
        ARRAY_APPEND(&paths, format_string("%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return paths;
}

/* Returns NULL, or why the block is skipped. */
static const char *take_block(struct loading *loading, struct segment *segment, const struct block_place *place)
{
    struct recording *recording = loading->recording;
    unsigned kind = place->head.kind;
    if (kind == BLOCK_RECORDS || kind == BLOCK_STACKS || kind == BLOCK_CODE) {
        if (recording->block_count + segment->unread_stacks.count >= LIMIT_RECORDING_BLOCKS)
            return "the recording has too many blocks";
        return recording_add_block(recording, segment, place) ? NULL : "its records are out of order";
    }
    if (kind != BLOCK_DEFINITIONS && kind != BLOCK_SESSION)
        return NULL;
    loading->unpacked_left -= place->head.body_bytes;
    if (loading->unpacked_left < 0 || (kind == BLOCK_DEFINITIONS && loading->pool.budget < 0))
        return "the recording defines too much";
    if (!block_fetch(&loading->fetcher, recording, segment, place))
        return NULL;
    const struct buffer *body = &loading->fetcher.body;
    if (kind == BLOCK_DEFINITIONS) {
        bool sound = definitions_read(&segment->definitions, &loading->pool, body);
        return loading->pool.budget < 0 ? "the recording defines too much"
               : sound                  ? NULL
                                        : "some of its definitions make no sense";
    }
    if (body->length > LIMIT_RECORDING_SUMMARY_BYTES)
        return "its description of the session is too long";
    recording->summary.length = 0;
    buffer_append(&recording->summary, body->bytes, body->length);
    return NULL;
}

static bool load_file(struct loading *loading, const char *path, bool thorough, struct error *error)
{
    struct recording *recording = loading->recording;
    struct segment *segment = recording_add_segment(recording, path);
    struct survey survey;
    bool readable = survey_file(&survey, recording, segment, thorough, error);
    segment->bytes = survey.file_bytes;
    recording->bytes += segment->bytes;
    recording->cut_short |= !survey.has_end;
    loading->unpacked_left += 16 * (int64_t)segment->bytes;
    if (!readable && segment->bytes > 0)
        recording_note_damage(recording, segment, 0, segment->bytes,
                              "it is not a recording that this program can read");
    for (size_t i = 0; i < survey.blocks.count; i++) {
        const struct block_place *place = &survey.blocks.items[i];
        const char *fault = take_block(loading, segment, place);
        if (fault)
            recording_note_damage(recording, segment, place->offset, block_bytes(&place->head), fault);
    }
    free(survey.blocks.items);
    return readable;
}

static bool is_of_same_session(struct loading *loading, struct error *error)
{
    AUTO_JSON *summary = json_parse(&loading->recording->summary, LIMIT_RECORDING_SUMMARY_BYTES, &(struct error){0});
    const char *id = cJSON_GetStringValue(json_member(summary, "id"));
    if (id && !loading->session_id)
        loading->session_id = copy_string(id);
    return !id || strcmp(id, loading->session_id) == 0 ||
           fail(error, ERROR_INVALID, "it holds the files of several sessions; name one file");
}

struct recording *recording_load(const char *path, bool thorough, struct error *error)
{
    struct stat status;
    path_list paths = {0};
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (is_folder)
        paths = recording_files_in(path);
    else
        ARRAY_APPEND(&paths, copy_string(path));

    struct loading loading = {
        .recording = recording_create(),
        .pool.budget = LIMIT_RECORDING_DEFINITION_BYTES,
        .unpacked_left = LIMIT_RECORDING_DEFINITION_BYTES,
    };
    error_set(error, ERROR_INVALID, "it holds no file that ends in " RECORDING_SUFFIX);
    loading.recording->is_folder = is_folder;
    bool any = false, of_one_session = true;
    for (size_t i = 0; i < paths.count && of_one_session; i++) {
        any |= load_file(&loading, paths.items[i], thorough, error);
        of_one_session = !is_folder || is_of_same_session(&loading, error);
    }
    free(loading.session_id);
    block_fetcher_close(&loading.fetcher);
    definition_pool_free(&loading.pool);
    path_list_free(&paths);
    if (any && of_one_session)
        return loading.recording;
    recording_release(loading.recording);
    return NULL;
}
