//! A strict simulator for AMD GPU object files.
