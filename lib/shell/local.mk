helper_sources += lib/shell/control/control.h lib/shell/control/flow.c \
	lib/shell/control/jobs.c lib/shell/control/nested.c lib/shell/control/signal.c \
	lib/shell/control/type.c lib/shell/eval/background.c lib/shell/eval/child.c \
	lib/shell/eval/compound.c lib/shell/eval/coprocess.c lib/shell/eval/descriptor.c \
	lib/shell/eval/eval.c lib/shell/eval/eval.h lib/shell/eval/function.c \
	lib/shell/eval/lookup.c lib/shell/eval/menu.c lib/shell/eval/monitor.c \
	lib/shell/eval/pipeline.c lib/shell/eval/precheck.c lib/shell/eval/print.c \
	lib/shell/eval/process.h lib/shell/eval/program.c lib/shell/eval/redirect.c \
	lib/shell/eval/simple.c lib/shell/eval/socket.c lib/shell/eval/source.c \
	lib/shell/eval/subshell.c lib/shell/eval/substitute.c lib/shell/eval/timing.c \
	lib/shell/eval/trace.c lib/shell/eval/trap.c lib/shell/expand/arithmetic.c \
	lib/shell/expand/brace.c lib/shell/expand/expand.h lib/shell/expand/expansion.h \
	lib/shell/expand/field.c lib/shell/expand/glob.c lib/shell/expand/operator.c \
	lib/shell/expand/parameter.c lib/shell/expand/prompt.c lib/shell/expand/quote.c \
	lib/shell/expand/word.c lib/shell/match/build.c lib/shell/match/charset.c \
	lib/shell/match/charset.h lib/shell/match/extglob.c lib/shell/match/nfa.c \
	lib/shell/match/nfa.h lib/shell/match/pattern.c lib/shell/match/pattern.h \
	lib/shell/match/regex.c lib/shell/memory.h lib/shell/run.c lib/shell/run.h lib/shell/shell.c \
	lib/shell/shell.h lib/shell/state/array.c lib/shell/state/array.h lib/shell/state/assign.c \
	lib/shell/state/environment.c lib/shell/state/locale.c lib/shell/state/locale.h \
	lib/shell/state/options.c lib/shell/state/options.h lib/shell/state/place.c \
	lib/shell/state/ruler.c lib/shell/state/ruler.h lib/shell/state/special.c \
	lib/shell/state/symbol.c lib/shell/state/variable.c lib/shell/state/variable.h \
	lib/shell/text.c lib/shell/text.h
helper_sources += lib/shell/state/session.c lib/shell/state/session.h

include lib/shell/builtin/local.mk
helper_sources += lib/shell/eval/stdin.c lib/shell/invocation.c lib/shell/invocation.h
