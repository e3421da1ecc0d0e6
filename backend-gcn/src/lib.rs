//! The GCN back end of ranchero.
