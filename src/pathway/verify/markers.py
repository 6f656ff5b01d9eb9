"""Filling in what the dry run left as holes: with the real value where it is at hand, or else with a marker."""

from __future__ import annotations

import re
from collections.abc import Mapping
from hashlib import sha256

from pathway.model.environment import Environment
from pathway.model.masking import Scrubber
from pathway.model.value import DERIVED, HOLE, SECRET, Value, secrets_in
from pathway.rules import names, stand_ins

PREFIX = "pathwaymark"


class Markers:
    def __init__(self, scrubber: Scrubber, at_hand: Mapping[str, str], commit: str = "") -> None:
        self.scrubber, self.at_hand, self.commit = scrubber, at_hand, commit
        self.made_up: dict[str, str] = {}  # by name, the values that stood in for real ones
        self.missing: dict[str, None] = {}  # what a marker had to stand in for, by the variable that would supply it
        self.secrets: dict[str, None] = {}
        self.never_in_browser: set[str] = set()

    def _real(self, label: str, name: str = "") -> str | None:
        if label == "github.sha" and self.commit:
            return self.commit
        candidates = (label.removeprefix(SECRET).removeprefix("vars."), name)
        return next((self.at_hand[key] for key in candidates if self.at_hand.get(key)), None)

    def token(self, label: str) -> str:
        """The text that shows where a secret went."""
        return self._real(label) or self._marker(SECRET + label)

    def _marker(self, label: str) -> str:
        """The same in every run, so that the builder's cache holds."""
        return PREFIX + sha256(label.removeprefix(DERIVED).encode(errors="replace")).hexdigest()[:12]

    def stand_in(self, name: str, example: str = "", complaint: str = "") -> str:
        """A value for a start. `complaint` is what the program said of the last one."""
        self.made_up[name] = example or stand_ins.shaped(name, self._marker(name), complaint)
        self.hide(self.made_up[name], name=name)
        return self.made_up[name]

    def is_made_up(self, text: str) -> bool:
        own = self.made_up.values()
        return PREFIX in text or any(each and (each == text or (len(each) > 8 and each in text)) for each in own)

    def fill(self, name: str, text: str) -> str:
        alone = bool(HOLE.fullmatch(text))

        def one(match: re.Match[str]) -> str:
            label = match[1]
            if (real := self._real(label, name if alone else "")) is not None:
                self.hide(real, name="secret" if label.startswith(SECRET) else label)
                return real
            self.missing[
                label.removeprefix(SECRET).removeprefix("vars.")
                if label.startswith((SECRET, "vars."))
                else name or label
            ] = None
            # A browser's value has to stay recognisable, so it keeps its marker.
            if alone and name and not names.is_a("browser", name):
                shaped, marker = stand_ins.shaped(name, self._marker(label)), self._marker(label)
                is_looked_for = label.removeprefix(DERIVED).removeprefix(SECRET) in self.secrets
                self.made_up[name] = marker if is_looked_for and marker not in shaped else shaped
                return self.made_up[name]
            if re.search(r"://[^/]*:$", text[: match.start()]) and label.upper().endswith("PORT"):
                return stand_ins.shaped(label, "")
            # Code often checks that an address is one.
            is_address = "://" in stand_ins.shaped(label, "") or (alone and "://" in stand_ins.shaped(name, ""))
            starts_value = match.start() == 0 or text[match.start() - 1] in "=\"'"
            return f"https://{self._marker(label)}.invalid" if is_address and starts_value else self._marker(label)

        for label in secrets_in(text):
            if label != "GITHUB_TOKEN" and any(map(names.is_secret, (name, label))):
                is_for_browser = names.is_a("browser", name) or f"_{label}=" in text
                self.never_in_browser |= (
                    {label} if not is_for_browser or names.is_a("never_in_browser", label) else set()
                )
                self.secrets |= {label: None} if label in self.never_in_browser else {}
        filled = HOLE.sub(one, text)
        if name:
            self.hide(filled, name=name)
        return filled

    def hide(self, *texts: str, name: str = "") -> None:
        for text in texts:
            self.scrubber.add(name, text)

    def hide_all(self, settings: Mapping[str, str | None]) -> None:
        for name, text in settings.items():
            self.scrubber.add(name, text or "")

    def variables(self, values: Mapping[str, Value] | Environment) -> dict[str, str]:
        """What a real process would get: lost values are left out, or empty."""
        items = values.variables if isinstance(values, Environment) else values
        return {
            name: "" if value.lost else self.fill(name, value.text)
            for name, value in items.items()
            if value.blank or not value.lost
        }
