"""What a model file holds: for each record, its tag, its class, and the kind under each key.

Tags and keys are the file format, and stay as they are when the code's names change.

- A new field is one line: `key=Field(KIND, format_1=what older files get)`.
- A renamed attribute keeps its key: `key=Field(KIND, attribute="new_name")`.
- A new class is a `Record`, joined by `|` to the kind of each key that may hold it.
- Any other change needs a function in `migrations`.
"""

from spectrate.storage.schema.model import FITTED

# The records that can be a whole file, by their class.
ROOTS = {FITTED.cls: FITTED}
