"""Headless Chromium, driven through chromedriver's WebDriver protocol on loopback."""
import base64
import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile

KEYS = {"Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue007", "Escape": "\ue00c",
        "Shift": "\ue008",
        "Left": "\ue012", "Up": "\ue013", "Right": "\ue014", "Down": "\ue015"}
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage"]


class Browser:
    def __init__(self, width=1400, height=900):
        self.home = tempfile.mkdtemp(prefix="opscope-browser-")
        self.prefix = ""
        self.driver = subprocess.Popen(["chromedriver", "--port=0"], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                       stderr=subprocess.DEVNULL, text=True, start_new_session=True,
                                       env={**os.environ, "HOME": self.home})
        try:
            self.port = next(int(found[1]) for line in self.driver.stdout if (found := re.search(r"successfully on port (\d+)", line)))
            flags = [*FLAGS, f"--user-data-dir={self.home}/profile", *["--no-sandbox"] * (os.geteuid() == 0)]
            session = self.call("/session", capabilities={"alwaysMatch": {
                "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}, "goog:loggingPrefs": {"browser": "ALL"}}})
            self.prefix = f"/session/{session['sessionId']}"
            self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        except BaseException:
            self.close()
            raise

    def close(self):
        try:
            if self.prefix:
                self.call("", "DELETE")
        finally:
            os.killpg(self.driver.pid, signal.SIGKILL)
            self.driver.wait()
            self.driver.stdout.close()
            shutil.rmtree(self.home, ignore_errors=True)

    def call(self, path, method="POST", **body):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        try:
            connection.request(method, self.prefix + path, json.dumps(body) if method == "POST" else None)
            response = connection.getresponse()
            value = json.load(response)["value"]
        finally:
            connection.close()
        if response.status != 200:
            raise AssertionError(f"{path} {body}: {value['message']}")
        return value

    def devtools(self, command, **parameters):
        return self.call("/goog/cdp/execute", cmd=command, params=parameters)

    def open(self, path, scheme="light"):
        self.devtools("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.act("pointer", [{"type": "pointerMove", "x": 0, "y": 0, "duration": 0}])
        self.call("/url", url=path if isinstance(path, str) else path.as_uri())

    def evaluate(self, expression, *arguments):
        return self.call("/execute/sync", script=f"return {expression}", args=arguments)

    def each(self, selector, expression):
        """The expression's value for each element `e`."""
        return self.evaluate(f"[...document.querySelectorAll(arguments[0])].map(e => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def find(self, selector, text=None):
        found = self.evaluate("[...document.querySelectorAll(arguments[0])].find(e => arguments[1] === null || e.textContent === arguments[1])",
                              selector, text)
        if not found:
            raise AssertionError(f"no {selector} with the text {text!r}")
        return found

    def click(self, selector, text=None):
        (element,) = self.find(selector, text).values()
        self.call(f"/element/{element}/click")

    def act(self, device, actions):
        self.call("/actions", actions=[{"type": device, "id": device, "actions": actions}])

    def hover(self, selector, text=None):
        self.act("pointer", [{"type": "pointerMove", "origin": self.find(selector, text), "x": 0, "y": 0, "duration": 0}])

    def drag(self, start, end):
        moves = [{"type": "pointerMove", "origin": self.find(selector), "x": 0, "y": 0, "duration": 0} for selector in [start, end]]
        self.act("pointer", [moves[0], {"type": "pointerDown", "button": 0}, moves[1], {"type": "pointerUp", "button": 0}])

    def press_with(self, held, key):
        self.act("key", [{"type": kind, "value": KEYS[name]} for kind, name in
                         [("keyDown", held), ("keyDown", key), ("keyUp", key), ("keyUp", held)]])

    def press(self, *keys):
        """Each is a key's name, or text to type."""
        self.act("key", [{"type": kind, "value": value} for key in keys for value in KEYS.get(key, key) for kind in ["keyDown", "keyUp"]])

    def complaints(self):
        """What the console got since the last call: exceptions, and loads that failed or were refused."""
        return [entry["message"] for entry in self.call("/se/log", type="browser")]

    def screenshot(self):
        return base64.b64decode(self.call("/screenshot", "GET"))
