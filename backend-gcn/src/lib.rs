//! The GCN back end of ranchero.
pub mod divergence_sources;
