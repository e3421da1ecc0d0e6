//! Reads LLVM IR text into ranchero's IR.
