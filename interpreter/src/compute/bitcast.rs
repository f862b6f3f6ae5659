//! Cuts the same bits into other lanes.

use crate::halt::Site;
use crate::lane::{Cell, Lane, Mark};
use crate::layout::Layout;
use crate::shape::Scalar;
use crate::word::Word;

/// `cells` hold lanes of type `from`, whose total width is a multiple of that of `to`.
pub(crate) fn repack(
    cells: &[Cell],
    from: Scalar,
    to: Scalar,
    layout: &Layout,
    site: Site,
) -> Vec<Cell> {
    let from_lanes = cells.len() as u32 / from.cells();
    let to_lanes = from_lanes * from.width / to.width;
    let ordered = |lane, lanes: u32| if layout.big_endian { lanes - 1 - lane } else { lane };
    let mut packed = Vec::new();
    for lane in 0..to_lanes {
        let mut position = ordered(lane, to_lanes) * to.width;
        for width in to.limbs() {
            let (mut bits, mut unknown, mut mark, mut filled) = (0, 0, Mark::NONE, 0);
            while filled < width {
                let (source, within) = (position / from.width, position % from.width);
                let cell =
                    cells[(ordered(source, from_lanes) * from.cells() + within / 64) as usize];
                let taken = (64 - within % 64).min(from.width - within).min(width - filled);
                let piece = |word: u64| (word >> (within % 64) & u64::mask(taken)) << filled;
                (bits, unknown) = (bits | piece(cell.bits), unknown | piece(cell.unknown));
                if piece(cell.unknown) != 0 {
                    mark = mark.beside(cell.mark, site);
                }
                (position, filled) = (position + taken, filled + taken);
            }
            packed.push(Lane::assembled(bits, unknown, mark, width, layout));
        }
    }
    packed
}
