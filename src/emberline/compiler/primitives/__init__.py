"""The primitives and the runtime under them, a module for each kind of value. Importing one enters it in the table.

Most of this is never run by Python. It is read, by the same translator that reads users' functions.
`emberline.compiler.libraries` says when each is imported.
"""
