"""Hand derivations, judged against autodiff."""
