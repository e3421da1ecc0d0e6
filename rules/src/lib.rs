//! The rule language of ranchero and its e-graph driver.
