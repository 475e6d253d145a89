"""Sets the results of papers/reproduce beside the published figures, and judges the claims."""
