"""The parts of the ACP door that need no daemon."""

from acp import schema
from twisted.trial.unittest import SynchronousTestCase

from fleet.acp import content
from fleet.acp.link import delays
from fleet.acp.transcript import Transcript
from fleet.core.errors import UsageError


class BackoffTests(SynchronousTestCase):
    def test_delays(self):
        """Pauses grow to a cap, differ from one client to the next, and end with the patience."""
        pauses = list(delays(60))
        self.assertAlmostEqual(sum(pauses), 60)
        self.assertTrue(pauses[0] <= 0.05 and 1 <= max(pauses) <= 2)
        self.assertNotEqual(pauses, list(delays(60)))


class ContentTests(SynchronousTestCase):
    def test_commands_stay_text(self):
        """What is to be allowed cannot close its fence, or hide behind a control character."""
        shown = content.verbatim("ls\n```\n<!-- \x1b[8m\u202e").content.text
        self.assertEqual(shown, "````\nls\n```\n<!-- \\x1b[8m\\u202e\n````")

    def test_images_are_refused(self):
        """A part of a prompt that cannot reach claude is not dropped in silence."""
        image = schema.ImageContentBlock(type="image", data="", mime_type="image/png")
        self.assertRaises(UsageError, content.text_of, [image])


class TranscriptTests(SynchronousTestCase):
    def test_cut_is_marked(self):
        """A long message whose end is on no record ends in an ellipsis."""
        transcript = Transcript(None)
        events = [("text", "x" * 3999 + "…"), ("text", "next")]
        said = [
            update.content.text
            for kind, summary in events
            for update in transcript.updates({"kind": kind, "summary": summary})
        ]
        self.assertEqual("".join(said), "x" * 3999 + "…\n\nnext")
