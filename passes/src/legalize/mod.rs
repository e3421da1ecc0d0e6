//! The required passes, which take a function from Source form to Legal form.
//!
//! A target runs them in this order: [`inline_calls`], [`expand_memory_intrinsics`], [`lower_kernel_arguments`]
//! or [`split_signatures`], [`lower_switches`], [`make_reducible`], [`lower_address_space_casts`],
//! [`lower_pointers`], [`expand_atomics`], [`split_accesses`], [`scalarize_vectors`], [`promote_integers`],
//! [`expand_float_remainder`], [`expand_wide_arithmetic`] and [`split_integers`].

mod assign_addresses;
mod expand_atomics;
mod expand_float_remainder;
mod expand_memory_intrinsics;
mod expand_wide_arithmetic;
mod inline_calls;
mod lower_address_space_casts;
mod lower_buffer_pointers;
mod lower_image_attributes;
mod lower_kernel_arguments;
mod lower_pointers;
mod lower_switches;
mod make_reducible;
mod promote_integers;
mod scalarize_vectors;
mod split_accesses;
mod split_divergent_loads;
mod split_integers;
mod split_lane_operations;
mod split_signatures;
mod verify;
mod wide_division;

pub use assign_addresses::{assign_local_addresses, assign_stack_addresses};
pub use expand_atomics::expand_atomics;
pub use expand_float_remainder::expand_float_remainder;
pub use expand_memory_intrinsics::expand_memory_intrinsics;
pub use expand_wide_arithmetic::expand_wide_arithmetic;
pub use inline_calls::{Recursion, inline_calls};
pub use lower_address_space_casts::lower_address_space_casts;
pub use lower_buffer_pointers::lower_buffer_pointers;
pub use lower_image_attributes::lower_image_attributes;
pub use lower_kernel_arguments::lower_kernel_arguments;
pub use lower_pointers::lower_pointers;
pub use lower_switches::lower_switches;
pub use make_reducible::make_reducible;
pub use promote_integers::promote_integers;
pub use scalarize_vectors::scalarize_vectors;
pub use split_accesses::split_accesses;
pub use split_divergent_loads::split_divergent_loads;
pub use split_integers::split_integers;
pub use split_lane_operations::split_lane_operations;
pub use split_signatures::{HalfPassing, split_signatures};
pub use verify::verify_legal;
