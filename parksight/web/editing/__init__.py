"""Changes to a workspace, as edits that say what they found and what they leave.

An edit is undone by swapping its `before` and `after`. One whose `before` no longer holds is
refused, so no tab can overwrite what it has not seen.
"""

from parksight.web.editing.editor import Editor, replace_spaces, set_attributes

__all__ = ["Editor", "replace_spaces", "set_attributes"]
