//! Turns allocated GCN code into assembly and object files.
