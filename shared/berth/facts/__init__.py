"""Facts: API objects slimmed to what scheduling reads.

Every fact has a `key`: its name, or `namespace/name` where the kind has namespaces.
"""
