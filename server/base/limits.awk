# Turns limits.h into initializers of `struct limit_row`.

function quoted(text) {
    gsub(/"/, "\\\"", text)
    return "\"" text "\""
}

/^\/\* ---- / {
    group = substr($0, 9, length($0) - 16)
    comment = ""
    next
}

/^\/\* / { comment = "" }

/^(\/| )\* / {
    line = substr($0, 4)
    sub(/ ?\*\/$/, "", line)
    comment = comment (comment == "" || line == "" ? "" : " ") line
}

/^#define LIMIT_/ {
    name = $2
    $1 = $2 = ""
    unit = /SECOND/ ? "nanoseconds" : name ~ /_BYTES/ || (/[KMG]IB/ && name !~ /_BLOCKS/) ? "bytes" : "count"
    split(comment, parts, / \| /)
    printf "{%s, %s, %s, (uint64_t)%s, %s, %s, %s, NULL},\n", quoted(group), quoted(substr(name, 7)), quoted(unit),
        name, /memory_share/ ? "true" : "false", quoted(parts[1]), quoted(parts[2])
    comment = ""
}
