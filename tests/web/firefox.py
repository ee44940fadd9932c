"""An ordinary Firefox, driven by the W3C's WebDriver BiDi protocol. Playwright would need a build of its own."""

import json
import re
import subprocess
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

from tests.service.processes import until

ENTER = "\ue007"


class Tab:
    def __init__(self, connection):
        self._connection, self._numbers = connection, count()
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["result"]["context"]

    def _send(self, method, **params):
        self._connection.send(json.dumps({"id": next(self._numbers), "method": method, "params": params}))
        return json.loads(self._connection.recv(120))

    def command(self, method, **params):
        answer = self._send(method, context=self._context, **params)
        assert answer["type"] == "success", answer

    def open(self, url):
        self.command("browsingContext.navigate", url=url, wait="complete")
        # Keys would otherwise go to a page that does not have the focus.
        self.command("browsingContext.activate")

    def value_of(self, expression):
        """None where it cannot be evaluated, as while a page loads."""
        target = {"context": self._context}
        answer = self._send("script.evaluate", expression=expression, target=target, awaitPromise=False)
        return answer.get("result", {}).get("result", {}).get("value")

    def wait_for(self, expression):
        try:
            until(lambda: self.value_of(f"!!({expression})"))
        except AssertionError as error:
            error.add_note(f"{expression}, on this page: {self.value_of('document.body.innerText')}")
            raise

    def type(self, selector, text):
        """Into the element, in place of what it holds."""
        element = f"document.querySelector({json.dumps(selector)})"
        self.wait_for(f"({element}.focus(), {element}.select?.(), document.activeElement === {element})")
        strokes = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self.command("input.performActions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])


@contextmanager
def firefox(program, profile):
    log = profile / "firefox.log"
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            address = until(lambda: re.search(r"BiDi listening on (ws://\S+)\n", log.read_text()))[1]
            with connect(f"{address}/session", proxy=None) as connection:
                yield Tab(connection)
        finally:
            process.terminate()
