"""The closing statement of a report, which says what was checked and what was not."""

import re
from collections import Counter
from dataclasses import dataclass, field

from babyagi.reports import Claim

_VERIFICATION_TEXT_PATTERN = re.compile(
    r"(?m) ?\[(?:unverified|not (?:in|supported by) source(?:: (?:\\.|[^\]\\\n]){1,600})?)\]"
    r"|^Verification of \d+ cited claims?: .*"
)


@dataclass
class VerificationSummary:
    """The verified claims, and counts of the other findings."""

    has_model: bool
    claims: list[Claim] = field(default_factory=list)
    uncited_count: int = 0
    removed_count: int = 0
    attributed_count: int = 0
    moved_count: int = 0
    verbatim_count: int = 0
    model_count: int = 0

    def __str__(self) -> str:
        sentences = self._describe_claims() if self.claims else []
        if self.removed_count:
            sentences.append(f"{_format_subject(self.removed_count, 'citation')} removed for naming nothing retrieved.")
        if self.attributed_count:
            sentences.append(
                f"{_format_subject(self.attributed_count, 'sentence')} matched to a source by wording or figures."
            )
        if self.moved_count:
            sentences.append(
                f"{_format_subject(self.moved_count, 'citation')} moved to the passage that holds the fact."
            )
        if self.uncited_count:
            sentences.append(f"{_format_subject(self.uncited_count, 'factual sentence')} not cited, and not checked.")
        return " ".join(sentences)

    def _describe_claims(self) -> list[str]:
        counts = Counter(claim.verdict for claim in self.claims)
        outcomes = {
            "supported": counts["supported"],
            "corrected from the source": counts["corrected"],
            "marked as unsupported": counts["unsupported"],
            "marked as unverified": counts["unverified"],
        }
        outcome_text = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items() if count)
        sentences = [f"Verification of {len(self.claims)} cited claim{'s' * (len(self.claims) > 1)}: {outcome_text}."]
        methods = ["Rules compared numbers, units, signs and quotations with the cited passages"]
        methods += [f"{self.verbatim_count} matched a source word for word"] if self.verbatim_count else []
        methods += [f"a model judged {self.model_count}"] if self.model_count else []
        sentences.append(f"{'; '.join(methods)}.")
        if not self.has_model:
            sentences.append("Word overlap decided the rest: no model judged what the sources mean.")
        return sentences


def remove_verification_text(markdown: str) -> str:
    """Return `markdown` without the warnings and the closing statement of an earlier verification."""
    return _VERIFICATION_TEXT_PATTERN.sub("", markdown)


def _format_subject(count: int, noun: str) -> str:
    """Return a sentence's subject and its verb, such as "2 citations were"."""
    return f"1 {noun} was" if count == 1 else f"{count} {noun}s were"
