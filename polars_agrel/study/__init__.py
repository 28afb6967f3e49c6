"""Questions about the sites, raters and subjects of a study."""
