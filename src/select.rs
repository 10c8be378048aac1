//! Filters without a branch, for conditions that the processor cannot predict.

/// Keeps the items that are `wanted`, in order.
#[inline(always)]
pub(crate) fn keep<T: Copy>(items: &mut Vec<T>, mut wanted: impl FnMut(T) -> bool) {
    let (all, mut count) = (&mut items[..], 0);
    for index in 0..all.len() {
        let item = all[index];
        all[count] = item;
        count += usize::from(wanted(item));
    }
    items.truncate(count);
}

/// Fills `picked` with the row numbers below `rows` that are `wanted`, in order.
#[inline(always)]
pub(crate) fn rows_where(picked: &mut Vec<u32>, rows: usize, wanted: impl Fn(usize) -> bool) {
    picked.resize(rows, 0);
    let (all, mut count) = (&mut picked[..], 0);
    for row in 0..rows {
        all[count] = row as u32;
        count += usize::from(wanted(row));
    }
    picked.truncate(count);
}
