# Completes `ringside` in fish. The program itself says what may come next.
function __ringside_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l prefix ''
    if set -l parts (string match --regex -- '^(--[^=]+)=(.*)' "$typed")
        set --append words $parts[2]
        set prefix $parts[2]=
        set typed $parts[3]
    end
    set -l lines (command $words[1] --complete $words[2..] "$typed" 2>/dev/null)
    switch "$lines[1]"
        case files
            string join \n -- $prefix(__fish_complete_path "$typed")
        case folders
            string join \n -- $prefix(__fish_complete_directories "$typed")
        case words
            string join \n -- $prefix$lines[2..]
    end
end
complete --command ringside --no-files --arguments '(__ringside_complete)'
