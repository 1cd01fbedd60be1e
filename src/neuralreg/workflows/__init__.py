"""From a user's inputs to results: a pair, brain shift, a series and a cohort."""
