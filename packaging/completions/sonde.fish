# Completion for fish. 'sonde help complete' describes the answers.

function __sonde_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l partial (commandline --current-token --cut-at-cursor)
    set -l answer ($words[1] complete -- $words[2..] "$partial" 2>/dev/null)
    switch "$answer[1]"
        case words
            string join \n -- $answer[2..]
        case files
            __fish_complete_path (string replace --regex -- '^--[^=]*=' '' "$partial")
        case 'command *'
            set -l start (math (string replace 'command ' '' $answer[1]) + 1)
            complete --do-complete (string join ' ' -- (string escape -- $words[$start..]) "$partial")
    end
end

complete --command sonde --no-files --arguments '(__sonde_complete)'
