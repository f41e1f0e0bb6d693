function __weir_offers
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    weir complete -- $words[2..-1] "$typed" 2>/dev/null
end
complete -c weir -f -a '(__weir_offers)'
complete -c weir -n 'contains -- -- (commandline -opc); or contains audit (commandline -opc)' -F
