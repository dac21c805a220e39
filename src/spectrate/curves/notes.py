"""What a pilot cannot tell, and where it departs from the theory, in plain sentences."""

from collections.abc import Iterator

from scipy.special import logsumexp

from spectrate.curves.estimate import Estimate
from spectrate.curves.evidence import Evidence
from spectrate.theory.sampled import SampledSpectrum

_STRONG_LOG_ODDS = 3.0  # Twenty to one.


def notes_on(
    evidence: Evidence, spectrum: SampledSpectrum, r: Estimate, floor: Estimate
) -> list[str]:
    return [*_on_rows(evidence), *_on_noise(evidence, floor), *_on_exponents(spectrum, r)]


def _on_rows(evidence: Evidence) -> Iterator[str]:
    yield from evidence.notes
    if evidence.n_copies:
        yield f"Copied rows count once, which leaves out {evidence.n_copies:,}."
    if evidence.fine is not None and logsumexp(evidence.fine) > _STRONG_LOG_ODDS:
        yield (
            "The closest rows err together, so part of what looks like noise is structure that "
            "more rows will resolve."
        )
    if evidence.drift and evidence.drift > 0.1:
        yield (
            f"About {evidence.drift:.0%} of the MSE on later rows comes from change over time, "
            "which more rows from the past will not remove."
        )


def _on_noise(evidence: Evidence, floor: Estimate) -> Iterator[str]:
    stated = evidence.noise_variance
    if stated is not None and stated > 2 * evidence.mse:
        yield f"The stated noise variance, {stated:.3g}, is far above the pilot's own MSE."
    elif stated is None and floor.low < evidence.mse / 2 and floor.high > 2 * floor.low:
        yield "The noise floor cannot be told from these rows: it may lie far below today's error."


def _on_exponents(spectrum: SampledSpectrum, r: Estimate) -> Iterator[str]:
    if r.high > 4 * r.low:
        yield "The smoothness r cannot be told from these rows, nor can the limiting rate."
    if spectrum.tail is None:
        yield (
            f"The spectrum is no power law: it ends at rank {spectrum.rank}, and the curve with "
            "it. The floor includes whatever this kernel cannot express."
        )
    elif not spectrum.is_power_law:
        early, late = spectrum.slopes
        yield (
            f"The spectrum does not follow one power law: its slope goes from {early:.2g} to "
            f"{late:.2g}, and is {spectrum.q:.2g} in the fitted tail. The forecast uses its "
            "measured shape, of which q is a rough summary."
        )
    else:
        yield (
            "q, r and the rate describe the theory behind the forecast. q is measured on today's "
            "rows. Far more rows could show another value, so its range is wide."
        )
