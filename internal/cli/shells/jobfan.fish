# Completion for jobfan in fish. It evaluates neither the typed line nor the answers.

function __jobfan_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -e words[1]
    set -l token (commandline --current-token --cut-at-cursor)
    set -l current (string unescape -- "$token")
    set -l answers (command jobfan complete -- $words "$current" 2>/dev/null)
    switch "$answers[1]"
        case words
            set -e answers[1]
            string join \n -- $answers
        case files directories
            # fish offers files for a command that it knows nothing about.
            set -l paths (complete --do-complete "__jobfan_unknown $token")
            test $answers[1] = files; or set paths (string match -- '*/' $paths)
            string join \n -- $paths
        case programs
            complete --do-complete "$token"
    end
end

complete --command jobfan --no-files --arguments '(__jobfan_complete)'
