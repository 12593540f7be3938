# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# Tests of make mail, make dist and make deb, in the sandbox of rig-tests.sh.
#
# Mail goes to a server on 127.0.0.1 that only stores it, addressed to $TEST_LIST.

TEST_SENDER='Test Sender <sender@example.org>'
TEST_LIST=list@example.org

# Start the server, which fills the maildir $inbox, and point git and b4 at it.
start_smtp() {
	local port try

	inbox=$PWD/../inbox
	port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
	aiosmtpd --nosetuid --listen "127.0.0.1:$port" --class aiosmtpd.handlers.Mailbox "$inbox" 9>&- &
	# shellcheck disable=SC2064
	trap "kill $!" EXIT
	git config --global sendemail.smtpServer 127.0.0.1
	git config --global sendemail.smtpServerPort "$port"

	for ((try = 0; try < 100; try++)); do
		! (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null || return 0
		sleep 0.2
	done
	die "the SMTP server did not start"
}

# prepare ARGS...: make mail, leaving the command that it prints in $send
prepare() {
	send=$(make -s mail "$@")
	[[ $send == *'b4 send'* ]]
	[[ -z $(ls "$inbox/new") ]] || die "make mail sent something"
}

# post NAME: run that command with the recipients replaced, and take what arrives
# through b4 am, to ../NAME.mbx and ../NAME.cover
post() {
	yes '' | (eval "${send/b4 send/b4 --offline-mode send} --no-trailer-to-cc --to $TEST_LIST") ||
		((PIPESTATUS[1] == 0))
	[[ $(sed -sn '1,/^$/s/^X-RcptTo: //p' "$inbox"/new/* | sort -u) == "$TEST_LIST" ]]
	[[ $(sed -sn '1,/^$/s/^From: //p' "$inbox"/new/* | sort -u) == "$TEST_SENDER" ]]

	# Through a pipe, since b4 0.12 fails on a folded subject in a file
	sed -s -e '1i From sender Thu Jan  1 00:00:00 1970' -e "\$G" "$inbox"/new/* |
		b4 --offline-mode am --use-local-mbox - --outdir .. --mbox-name "$1"
	rm "$inbox"/new/*
}

# trailer NAME FILE: its values
trailer() {
	sed -n "s/^$1: //p" "$2"
}

edit_cover() {
	(cd outbox && EDITOR="sed -i '$1'" b4 --offline-mode prep --edit-cover)
}

# arrives_whole NAME...: applied to the base commit, these postings give the outbox's files
arrives_whole() {
	local name

	plain_git -C "$kernel_repo" checkout -q --detach "$(trailer base-commit "../${*: -1}.cover")"
	for name; do
		plain_git -C "$kernel_repo" am -q "$PWD/../$name.mbx"
	done
	[[ $(git -C "$kernel_repo" rev-parse 'HEAD^{tree}') == "$(git -C outbox rev-parse 'HEAD^{tree}')" ]]
}

# The topics that have left their marks in the outbox
marks() {
	grep -oP '/\* \K(root|apart|left|right|top|new)(?= \*/)' outbox/kernel/events/core.c | sort -u | xargs
}

mail_refuses_bad_input() {
	fails_with 'The series has: root apart left right top' make mail
	fails_with 'SIGNOFF is 1 or 0' make mail TOPIC=root SIGNOFF=no
	fails_with 'does not know the sender' make mail TOPIC=root
	fails_with "no topic 'nothing'" make mail TOPIC=nothing
}

# "right" is posted on "root" alone, though two other topics lie between them in the series.
mail_first_versions() {
	prepare TOPIC=root
	git -C outbox log -1 --format=%B --grep=b4-submit-tracking >../prepared
	grep -q '^To: .*@' ../prepared
	grep -qx 'Cc: linux-perf-users@vger.kernel.org' ../prepared
	post one
	grep -qx 'The letter of root.' ../one.cover
	! grep -E '^(Signed-off-by|prerequisite-|Needs:)' ../one.{cover,mbx} || die "a trailer that nobody asked for"

	prepare TOPIC=right SIGNOFF=1
	post two
	arrives_whole one two
	[[ $(marks) == 'right root' ]]
	[[ $(trailer Signed-off-by ../two.mbx | grep -cxF "$TEST_SENDER") == 2 ]]
	[[ $(trailer prerequisite-message-id ../two.cover) == "$(trailer 'Message-I[dD]' ../one.cover)" ]]
	diff <(trailer prerequisite-patch-id ../two.cover) <(git patch-id --stable <../one.mbx | cut -d' ' -f1)
	make status
}

# "top" needs "root" only through the other two.
mail_joins_branches() {
	prepare TOPIC=left
	post three
	prepare TOPIC=top
	post four
	arrives_whole one three two four
	[[ $(marks) == 'left right root top' ]]
	diff <(trailer prerequisite-message-id ../four.cover) <(cat ../{one,three,two}.cover | trailer 'Message-I[dD]' -)
	diff <(trailer prerequisite-patch-id ../four.cover) \
		<(cat ../{one,three,two}.mbx | git patch-id --stable | cut -d' ' -f1)
}

mail_second_version() {
	git -C outbox switch -q b4/right
	edit_cover '/EDITME: use/d; s/EDITME.*/Add a comment./; s/^Cc: linux-perf-users.*/Cc: friend@example.org/'
	echo '/* new */' >>linux/kernel/events/core.c
	git -C linux commit -qa --fixup=':/400 for right'
	GIT_SEQUENCE_EDITOR=: git -C linux rebase -qi --autosquash "$BASE_TAG"

	prepare TOPIC=right
	git -C outbox log -1 --format=%B --grep=b4-submit-tracking >../prepared
	grep -qx 'Cc: friend@example.org' ../prepared
	! grep '^Cc: linux-perf-users' ../prepared || die "a recipient came back"
	post again
	arrives_whole one again
	[[ $(marks) == 'new right root' ]]
	grep -q '^Subject: \[PATCH v2 0*/' ../again.cover
	grep -qx -- '- Add a comment.' ../again.cover
	[[ $(trailer change-id ../two.cover) == ?* ]]
	[[ $(trailer change-id ../again.cover) == "$(trailer change-id ../two.cover)" ]]
	! grep ^Signed-off-by ../again.{cover,mbx} || die "a sign-off that nobody asked for"
}

mail_refuses_a_false_line() {
	local patches

	mapfile -t patches < <(git -C linux rev-list --reverse -2 HEAD)
	git -C linux reset -q --hard HEAD~2
	GIT_EDITOR="sed -i 's/right, left/left/'" git -C linux commit -q --amend --allow-empty
	git -C linux cherry-pick "${patches[@]}"
	fails_with 'of the topic top does not apply' make mail TOPIC=top
}

mail_keeps_work() {
	local tip

	echo '/* only here */' >>outbox/kernel/events/core.c
	fails_with 'not committed' make mail TOPIC=right
	git -C outbox commit -qa --amend --no-edit
	tip=$(git -C outbox rev-parse HEAD)
	fails_with 'were changed in' make mail TOPIC=right
	prepare TOPIC=right FORCE=1
	git -C outbox branch --contains "$tip" | grep -q -- -before-

	echo 'A line from somebody else.' >>patches/root/cover-letter.txt
	fails_with 'patches/ is newer' make mail TOPIC=root
}

mail_sandbox() {
	sandbox "$1" MAINTAINERS scripts/get_maintainer.pl
	# get_maintainer.pl takes a second for each patch to read all of MAINTAINERS.
	sed -n '/^PERFORMANCE EVENTS SUBSYSTEM/,/^$/p' "$kernel_repo/MAINTAINERS" >"$kernel_repo/PERF"
	echo --mpath=PERF >"$kernel_repo/.get_maintainer.conf"
	plain_git -C "$kernel_repo" add --all
	plain_git -C "$kernel_repo" commit -q --amend --no-edit
	plain_git -C "$kernel_repo" tag -f "v$BASE_VERSION"
	unset "${!GIT_@}"
	export GIT_CONFIG_GLOBAL=$PWD/../gitconfig GIT_CONFIG_NOSYSTEM=1
	export XDG_CACHE_HOME=$PWD/../b4 XDG_DATA_HOME=$PWD/../b4
	start_smtp
}

name_sender() {
	git config --global user.name "${TEST_SENDER% <*}"
	git config --global user.email sender@example.org
}

test_mail() {
	mail_sandbox mail
	made_up_series
	mail_refuses_bad_input
	name_sender
	mail_first_versions
	mail_joins_branches
	mail_second_version
	mail_refuses_a_false_line
	mail_keeps_work
}

# The first topic of the real series arrives as patches/ has it.
test_mail_of_the_series() {
	local first

	mail_sandbox real-mail
	name_sender
	read -r first _ < <(series_topics)
	patches_of "$first" >series
	prepare TOPIC="$first"
	post one
	arrives_whole one
	diff <(git patch-id --stable <../one.mbx | cut -d' ' -f1) \
		<(cat "patches/$first"/*.patch | git patch-id --stable | cut -d' ' -f1)
	[[ $(git -C outbox rev-parse 'HEAD^{tree}') == "$(git -C linux rev-parse 'HEAD^{tree}')" ]]
}

test_dist() {
	local name=perf_ext-$BASE_VERSION made

	sandbox dist
	make dist
	made=$PWD/dist

	# The tarball has every part of the project that git tracks.
	if [[ -e $ROOT/.git ]]; then
		diff <(plain_git -C "$ROOT" ls-files | cut -d/ -f1 | sort -u) \
			<(tar -tf "$made/$name.tar.gz" | cut -d/ -f2 | grep . | sort -u)
	fi

	# Other dates, modes, settings and places give the same bytes.
	mkdir '../some where'
	(umask 077 && tar -xf "$made/$name.tar.gz" --touch --no-same-permissions -C '../some where')
	cd "../some where/$name" || exit
	touch tools/lib/base.sh~
	TZ=Asia/Tokyo GIT_AUTHOR_NAME=other make dist
	diff -r "$made" dist

	make tree
	make status
	plain_git -C "$kernel_repo" am -q "$made/$name.mbox"
	[[ $(git -C "$kernel_repo" rev-parse 'HEAD^{tree}') == "$(git -C linux rev-parse 'HEAD^{tree}')" ]]
}

# If a refusal is missing, the run still ends before it builds anything.
test_deb_config() {
	export CACHE=$SCRATCH/cache BASE_URL=file://$SCRATCH/none
	echo '# CONFIG_PERF_EVENTS is not set' >"$SCRATCH/off"
	fails_with 'is no file that can be read' make -C "$ROOT" deb CONFIG="$SCRATCH/missing"
	fails_with 'is no file that can be read' make -C "$ROOT" deb CONFIG="$SCRATCH"
	fails_with 'with CONFIG_PERF_EVENTS=y' make -C "$ROOT" deb CONFIG="$SCRATCH/off"
	[[ ! -e $CACHE ]]

	echo CONFIG_PERF_EVENTS=y | gzip >"$SCRATCH/a config.gz"
	[[ $(read_config "$SCRATCH/a config.gz") == CONFIG_PERF_EVENTS=y ]]
	commands_of installing.md 'By hand' | tail -n 1 | grep bindeb-pkg
	fails_with 'has no commands' commands_of installing.md 'No such heading'
}

queue_release_tests() {
	queue_tests rig mail
	queue_tests project deb_config
	queue_tests project mail_of_the_series dist
}
