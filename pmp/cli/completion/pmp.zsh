#compdef pmp

local dashes=${words[(i)--]}
if (( dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
    return
fi

local operands='*:process:_pids'
(( ${words[(I)--load(|=*)]} )) && operands='*:profile:_files'

_arguments -s \
    '(- *)'{-h,--help}'[show the options]' \
    '--check[say what pmp can do here, and to a process]' \
    '(- *)'{-V,--version}'[show the version]' \
    '(--load *)--all[sample every process]' \
    '*'{-p+,--pid=}'[sample these processes]:process:_pids' \
    '*--name=[sample every process of this name]:glob:' \
    '(--all)--load[open profiles, cores or backtraces]' \
    '(--tui)--text[draw nothing, and report at the end]' \
    '(--text)--tui[force the live view]' \
    '(-F --freq)'{-F+,--freq=}'[ticks a second]:rate in Hz:' \
    '(-n --max)'{-n+,--max=}'[stop after this many ticks]:ticks:' \
    '(-d --duration)'{-d+,--duration=}'[stop after this long]:time (500ms, 10s, 2m, 1h):' \
    '--stop=[which threads to pause]:threads:(auto running all never)' \
    '(--no-children)--children[follow descendants]' \
    '(--children)--no-children[do not follow descendants]' \
    '--paused[start idle, until SIGUSR1]' \
    '--frames=[which frames to show]:frames:(mixed native python)' \
    '--kernel[add kernel frames]' \
    '*--count=[count calls exactly]:GLOB[@MODULE]:' \
    '(--framepointer)--libunwind[unwind with libunwind only]' \
    '(--libunwind)--framepointer[unwind by frame pointers only]' \
    '*--debug-dir=[another place for debug files]:directory:_files -/' \
    '--debuginfod[fetch debug files from the network]' \
    '--sysroot=[where the files of a core from elsewhere are]:directory:_files -/' \
    '--on-crash=[print every thread if the command crashes]:action:(dump)' \
    '--locals[dump the arguments and local variables of Python]' \
    '--state=[only samples in this state]:state:(all running waiting disk cpu queued)' \
    '--tasks[show asyncio tasks, greenlets and goroutines]' \
    '--no-idle[drop threads that only wait for work]' \
    '--blame[follow each wait into the stack that holds it up]' \
    '--gil=[only samples that hold or wait for the GIL]:relation:(held waiting)' \
    '--thread=[only these threads]:thread id or glob:' \
    '--module=[only the frames of this module]:glob:' \
    '*--focus=[keep stacks with a matching frame]:regular expression:' \
    '*--ignore=[drop stacks with a matching frame]:regular expression:' \
    '--since=[only from this time on, or with - from the end]:time:' \
    '--until=[only up to this time]:time:' \
    '--depth=[collapse on the frames nearest the leaf]:frames:' \
    '*--by=[split stacks]:key:(thread process wait object task)' \
    '--lines[add file and line]' \
    '--raw[show every frame under its linker name]' \
    '*--source-dir=[where to find sources]:directory:_files -/' \
    '--diff=[compare with a saved baseline]:profile:_files' \
    '(-f --format)'{-f+,--format=}'[report or file format]:format:(stacks dump why stalls functions callers tree lines
        imports threads gil calls folded json pprof callgrind dot flamegraph speedscope firefox)' \
    '*'{-o+,--output=}'[write to a file, in the format of its name]:file:_files' \
    '*--trigger=[save only around incidents]:when:(stall\:200ms deadlock blocked\:8 frame\: cpu\:90 exit signal)' \
    '--keep=[history to save before an incident]:time:' \
    '--rotate=[start new files this often]:time:' \
    '--top=[rows in a report, 0 for all]:rows:' \
    '--group[dump threads that have one stack together]' \
    '--interval=[also report this often]:time:' \
    $operands
