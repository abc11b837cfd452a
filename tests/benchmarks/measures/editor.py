"""What `fleet acp` adds to a turn, on the real claude, as the library's own client sees it."""

import time
from contextlib import closing
from statistics import median

from fleet.demo.script import Gate, Say
from tests.acp.editor import Editor, stop_reason
from tests.benchmarks.harness import Row, duration, on_real_claude, timed, under

_TURNS_PER_REPEAT = 5


def measure(repeats):
    with on_real_claude() as (fleet, model):
        fleet.start({"name": "plain"})
        began = time.perf_counter()
        with closing(Editor(fleet)) as editor:
            session = editor.new()
            start = time.perf_counter() - began
            through_editor, through_socket, replies = [], [], []
            for number in range(_TURNS_PER_REPEAT * repeats + 1):
                through_editor.append(timed(lambda: stop_reason(editor.say(session, "Hello"))))
                through_socket.append(timed(plain_turn, fleet))
                replies.append(delay_of_reply(f"[reply {number}]", editor, session, model))
    # The first turn of each has to start its claude.
    turn, plain = median(through_editor[1:]), median(through_socket[1:])
    yield Row("Starting `fleet acp` and opening a thread (one run)", duration(start))
    yield Row("A turn from an editor", duration(turn), f"{duration(plain)} on the socket")
    slowest = f"slowest: {duration(max(replies))}"
    yield under("The model's reply to the editor", 1000 * median(replies), 100, "ms", slowest)


def plain_turn(fleet):
    fleet.call("wait", tasks=[fleet.add("plain", "Hello")])


def delay_of_reply(text, editor, session, model):
    model.script(text, Gate(text), Say(text))
    turn = editor.say(session, text)
    model.wait_until_held(text)
    sent = time.time()
    model.open(text)
    stop_reason(turn)
    updates = zip(editor.updates, editor.arrivals, strict=True)
    return next(at for update, at in updates if text in update.content.text) - sent
