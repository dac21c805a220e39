"""The error that a user's mistake raises."""


class InputError(ValueError):
    """Input that spectrate cannot use. The message names the cause and, if any, the way out.

    It is a `ValueError`. The command line prints its message and exits with status 2.

    Examples
    --------
    >>> import spectrate as sr
    >>> try:
    ...     sr.rates(q=1, r=0.5)
    ... except sr.InputError as error:
    ...     print(error)
    q must be above 1, or the eigenvalues have an infinite sum; got 1
    """
