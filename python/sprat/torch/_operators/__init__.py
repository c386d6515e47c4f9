"""Sprat's operators in PyTorch, on real values.

Each function takes a node's inputs by position and its attributes by name. The interpreter applies activations, and
gives results their types.
"""

from . import elementwise, indexing, layers, movement, recurrent, reductions

OPERATORS = {
    name: function
    for family in (elementwise, indexing, layers, movement, recurrent, reductions)
    for name, function in family.OPERATORS.items()
}
# The interpreter's own.
CONTROL = ("if", "while")
# These read numbers out of tensors, which cannot be done for a whole batch at once.
ONE_AT_A_TIME = (*CONTROL, "dynamic_broadcast", "dynamic_reshape", "dynamic_slice", "non_zero", "range", "update_slice")
