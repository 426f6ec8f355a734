#include "proto/span_tree.h"

#include <string.h>

#define FANOUT 32

/* An item is a span in a leaf, else a node. Its key is exactly the least start beneath it. No node is empty. */
struct span_node {
    unsigned count;
    uint64_t keys[FANOUT];
    void *items[FANOUT];
};

/* Counting has no branch to mispredict, and its loads run side by side; a binary search has neither virtue. */
static inline unsigned keys_at_or_before(const struct span_node *node, uint64_t address)
{
    if (node->keys[node->count - 1] <= address)
        return node->count;
    /* Whole groups of four first. The last key is greater, so it can stand in for any beyond it. */
    unsigned last = node->count - 1, first = 0;
    for (unsigned i = 3; i < last; i += 4)
        first += node->keys[i] <= address ? 4 : 0;
    return first + (node->keys[first] <= address) + (node->keys[MIN(first + 1, last)] <= address) +
           (node->keys[MIN(first + 2, last)] <= address);
}

void *span_tree_at_or_before(const struct span_tree *tree, uint64_t address)
{
    void *item = tree->root;
    for (unsigned level = tree->height; level > 0; level--) {
        const struct span_node *node = item;
        unsigned count = keys_at_or_before(node, address);
        if (count == 0)
            return NULL;
        item = node->items[count - 1];
    }
    return item;
}

void span_tree_prefetch(const struct span_tree *tree, const uint64_t *addresses, size_t count)
{
    const struct span_node *nodes[SPAN_TREE_PREFETCH_COUNT];
    for (size_t i = 0; i < count; i++)
        nodes[i] = tree->root;
    for (unsigned level = tree->height; level > 0; level--) {
        for (size_t i = 0; i < count; i++) {
            unsigned before = keys_at_or_before(nodes[i], addresses[i]);
            nodes[i] = nodes[i]->items[before > 0 ? before - 1 : 0];
            for (size_t offset = 0; offset < (level > 1 ? sizeof *nodes[i] : 1); offset += CACHE_LINE)
                __builtin_prefetch((const char *)nodes[i] + offset);
        }
    }
}

void *span_tree_after(const struct span_tree *tree, uint64_t address)
{
    void *next = NULL; /* the nearest item to the right of the path */
    unsigned next_level = 0;
    const struct span_node *node = tree->root;
    for (unsigned level = tree->height; level > 0; level--) {
        unsigned count = keys_at_or_before(node, address);
        if (count < node->count) {
            next = node->items[count];
            next_level = level - 1;
        }
        if (count == 0)
            break;
        node = node->items[count - 1];
    }
    for (; next_level > 0; next_level--)
        next = ((struct span_node *)next)->items[0];
    return next;
}

void *span_tree_starting_at(const struct span_tree *tree, uint64_t address)
{
    struct span *span = span_tree_at_or_before(tree, address);
    return span && span->start == address ? span : NULL;
}

void *span_tree_at_or_after(const struct span_tree *tree, uint64_t address)
{
    void *first = address == 0 ? span_tree_starting_at(tree, 0) : NULL;
    return first ? first : span_tree_after(tree, address == 0 ? 0 : address - 1);
}

void *span_tree_containing(const struct span_tree *tree, uint64_t address)
{
    struct span *span = span_tree_at_or_before(tree, address);
    return span && address < span_end(span) ? span : NULL;
}

void *span_tree_last_overlapping(const struct span_tree *tree, struct span span)
{
    struct span *last = span_tree_at_or_before(tree, span.start + MAX(span.size, 1) - 1);
    return last && (last->start >= span.start || span_end(last) > span.start) ? last : NULL;
}

static void keep_spare(struct span_tree *tree, struct span_node *node)
{
    node->items[0] = tree->spares;
    tree->spares = node;
    tree->spare_count++;
}

static struct span_node *take_spare(struct span_tree *tree)
{
    struct span_node *node = tree->spares;
    tree->spares = node->items[0];
    tree->spare_count--;
    node->count = 0;
    return node;
}

bool span_tree_reserve(struct span_tree *tree)
{
    /* A split at every level, and a new root. */
    while (tree->spare_count < tree->height + 1) {
        struct span_node *node = malloc(sizeof *node);
        if (!node)
            return false;
        keep_spare(tree, node);
    }
    return true;
}

static void move_items(struct span_node *to, unsigned to_index, const struct span_node *from, unsigned from_index)
{
    unsigned count = from->count - from_index;
    memmove(&to->keys[to_index], &from->keys[from_index], count * sizeof to->keys[0]);
    memmove(&to->items[to_index], &from->items[from_index], count * sizeof to->items[0]);
    to->count = to_index + count;
}

/* Returns the new right half, if the node had to split. */
static struct span_node *insert_item(struct span_tree *tree, struct span_node *node, unsigned index, uint64_t key,
                                     void *item)
{
    struct span_node *right = NULL;
    if (node->count == FANOUT) {
        /* Compilers mostly allocate upwards, and would leave every node of an even split half empty. */
        unsigned kept = index == FANOUT ? FANOUT * 3 / 4 : FANOUT / 2;
        right = take_spare(tree);
        move_items(right, 0, node, kept);
        node->count = kept;
        if (index > kept) {
            node = right;
            index -= kept;
        }
    }
    move_items(node, index + 1, node, index);
    node->keys[index] = key;
    node->items[index] = item;
    return right;
}

static struct span_node *insert_below(struct span_tree *tree, struct span_node *node, unsigned level, struct span *span)
{
    unsigned count = keys_at_or_before(node, span->start);
    if (level == 1)
        return insert_item(tree, node, count, span->start, span);
    unsigned index = count > 0 ? count - 1 : 0;
    struct span_node *child = node->items[index];
    struct span_node *right = insert_below(tree, child, level - 1, span);
    node->keys[index] = child->keys[0];
    return right ? insert_item(tree, node, index + 1, right->keys[0], right) : NULL;
}

void span_tree_insert(struct span_tree *tree, struct span *span)
{
    tree->count++;
    struct span_node *left = tree->root;
    struct span_node *right = left ? insert_below(tree, left, tree->height, span) : NULL;
    if (left && !right)
        return;
    tree->root = take_spare(tree);
    tree->height++;
    if (left) {
        insert_item(tree, tree->root, 0, left->keys[0], left);
        insert_item(tree, tree->root, 1, right->keys[0], right);
    } else {
        insert_item(tree, tree->root, 0, span->start, span);
    }
}

/* Keeps memory in proportion to the spans that are left. */
static void merge_if_sparse(struct span_node *parent, unsigned left_index)
{
    if (left_index + 1 >= parent->count)
        return;
    struct span_node *left = parent->items[left_index], *right = parent->items[left_index + 1];
    if (left->count + right->count > FANOUT * 3 / 4)
        return;
    move_items(left, left->count, right, 0);
    move_items(parent, left_index + 1, parent, left_index + 2);
    free(right);
}

static void remove_below(struct span_node *node, unsigned level, uint64_t start)
{
    unsigned index = keys_at_or_before(node, start) - 1;
    if (level > 1) {
        struct span_node *child = node->items[index];
        remove_below(child, level - 1, start);
        if (child->count > 0) {
            node->keys[index] = child->keys[0];
            merge_if_sparse(node, index);
            if (index > 0)
                merge_if_sparse(node, index - 1);
            return;
        }
        free(child);
    }
    move_items(node, index, node, index + 1);
}

void span_tree_remove(struct span_tree *tree, const struct span *span)
{
    tree->count--;
    remove_below(tree->root, tree->height, span->start);
    while (tree->root && tree->root->count <= (tree->height > 1 ? 1U : 0U)) {
        struct span_node *root = tree->root;
        tree->root = root->count == 1 ? root->items[0] : NULL;
        tree->height = tree->root ? tree->height - 1 : 0;
        free(root);
    }
}

static void clear_below(struct span_node *node, unsigned level, void (*release)(void *span))
{
    for (unsigned i = 0; i < node->count; i++) {
        if (level > 1)
            clear_below(node->items[i], level - 1, release);
        else
            release(node->items[i]);
    }
    free(node);
}

void span_tree_clear(struct span_tree *tree, void (*release)(void *span))
{
    if (tree->root)
        clear_below(tree->root, tree->height, release);
    while (tree->spares)
        free(take_spare(tree));
    *tree = (struct span_tree){0};
}
