//! The descriptors of a launch's images, samplers and buffers, as a driver would write them.

use super::texel::{IDENTITY_SELECTORS, format_numbers};
use crate::graphics::{ImageAttributes, Sampler};
use crate::{Argument, Contents, Fault};

/// The types of image, from 1-D, and those of arrays, from 1-D.
pub const FIRST_IMAGE_TYPE: u32 = 8;
pub const FIRST_ARRAY_TYPE: u32 = 12;

/// Images get two more dwords, which OpenCL's built-in functions read.
pub fn descriptor_of(argument: &Argument, address: u64) -> Result<Option<Vec<u32>>, Fault> {
    Ok(match argument {
        Argument::Texels(contents, image) => Some(image_descriptor(contents, image, address)?),
        Argument::Sampler(sampler) => Some(sampler_descriptor(sampler)),
        Argument::Resource(contents, stride) => {
            let (data, number) = format_numbers(contents.element, 4, false).unwrap_or((4, 4));
            let records = contents.bytes.len() as u32 / stride.max(&1);
            Some(vec![
                address as u32,
                (address >> 32) as u32 | stride << 16,
                records,
                IDENTITY_SELECTORS | number << 12 | data << 15,
            ])
        }
        _ => None,
    })
}

fn image_descriptor(contents: &Contents, image: &ImageAttributes, address: u64) -> Result<Vec<u32>, Fault> {
    let numbers = format_numbers(contents.element, image.channels.unwrap_or(4), image.normalized);
    let (data, number) = numbers.ok_or("an image cannot have elements of 64 bits")?;
    let dimensions = image.dimensions() as u32;
    let kind = if image.array { FIRST_ARRAY_TYPE + dimensions - 2 } else { FIRST_IMAGE_TYPE + dimensions - 1 };
    let [width, height, depth] = image.level_size(0).map(|side| side - 1);
    let (height, depth) = if kind == FIRST_ARRAY_TYPE { (0, height) } else { (height, depth) };
    Ok(vec![
        (address >> 8) as u32,
        (address >> 40) as u32 | data << 20 | number << 26,
        width | height << 14,
        IDENTITY_SELECTORS | image.extra_levels << 16 | kind << 28,
        depth | width << 13,
        0,
        0,
        0,
        image.channel_data_type,
        image.channel_order,
    ])
}

fn sampler_descriptor(sampler: &Sampler) -> Vec<u32> {
    let (address, filter) = (sampler.address as u32, sampler.filter as u32);
    let less_or_equal = 3 << 12;
    vec![
        address | address << 3 | address << 6 | less_or_equal | u32::from(!sampler.normalized) << 15,
        0xfff << 12,
        filter << 20 | filter << 22 | (filter + 1) << 24 | (filter + 1) << 26,
        0,
    ]
}
