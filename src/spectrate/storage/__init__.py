"""The model file.

    records  <- kinds, by the schema ->  a plain tree  <- container ->  a safetensors file

`file` joins these steps. An older file's tree is brought up to date by `migrations`.
"""
