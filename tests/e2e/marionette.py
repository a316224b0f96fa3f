"""Lets selenium drive Firefox by Firefox's own protocol, since Debian has no geckodriver."""
import json
import socket

# Selenium's commands, with the names that Marionette has for them.
COMMANDS = {"newSession": "NewSession", "get": "Navigate", "goBack": "Back", "refresh": "Refresh",
            "getTitle": "GetTitle", "w3cExecuteScript": "ExecuteScript", "findElement": "FindElement",
            "findElements": "FindElements", "findChildElements": "FindElements", "clickElement": "ElementClick",
            "getElementText": "GetElementText", "getElementRect": "GetElementRect", "actions": "PerformActions",
            "getElementTagName": "GetElementTagName", "getElementAttribute": "GetElementAttribute",
            "isElementSelected": "IsElementSelected", "isElementEnabled": "IsElementEnabled",
            "screenshot": "TakeScreenshot"}


class Marionette:
    def __init__(self, port):
        self.stream = socket.create_connection(("127.0.0.1", port), timeout=120).makefile("rwb")
        self.receive()

    def receive(self):
        return json.loads(self.stream.read(int(b"".join(iter(lambda: self.stream.read(1).strip(b":"), b"")))))

    def send(self, name, parameters):
        message = json.dumps([0, 1, name, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, f"{name}: {error['error']}: {error['message']}"
        return result

    def execute(self, command, parameters):
        parameters = {"element": parameters.get("id"), **parameters} if "Child" in command else parameters
        result = self.send(f"WebDriver:{COMMANDS[command]}", {} if command == "newSession" else parameters)
        return result if isinstance(result, dict) and set(result) == {"value"} else {"value": result}

    def run_in_browser(self, script, *arguments):
        """Runs a script in Firefox's own window, outside the page."""
        self.send("Marionette:SetContext", {"value": "chrome"})
        self.send("WebDriver:ExecuteScript", {"script": script, "args": arguments})
        self.send("Marionette:SetContext", {"value": "content"})
