"""A linear model that finds claims in wording that no rule lists. docs/claim-model.md."""
