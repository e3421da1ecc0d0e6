//! The R600 back end of ranchero.
