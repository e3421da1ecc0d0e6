//! What LLVM refuses although the code would not depend on it. Such text is usually a slip of the hand, as in
//! `amdgpu_kernl`, and ignoring it would compile something other than what was meant.

mod attachments;
mod attribute_words;
mod debug_nodes;
mod top_level;

pub use attachments::Attachments;
pub use attribute_words::is_convention;
pub use debug_nodes::check_debug_node;
pub use top_level::{check_data_layout, check_top_level};
