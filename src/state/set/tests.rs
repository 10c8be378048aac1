use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::*;

/// Each value's bits, and whether it is saved.
type Model = BTreeMap<OwnedValue, (u32, bool)>;
type OwnedValue = (Vec<u64>, Vec<u8>);

fn number(value: u64) -> OwnedValue {
    (vec![Row::VALUE, value], Vec::new())
}

fn text(value: u64) -> OwnedValue {
    let text = format!("{value:0width$}", width = 1 + value as usize % 40);
    (vec![Row::VALUE], [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat())
}

fn row((words, blob): &OwnedValue) -> Row<'_> {
    Row { words, blob }
}

fn assert_same(store: &SetStore, set: SetRef, model: &Model, order: Order) {
    for only_unsaved in [false, true] {
        let mut expected = Vec::from_iter(model.iter().filter(|it| !(only_unsaved && it.1.1)));
        expected.sort_by(|a, b| order.compare_rows(row(a.0), row(b.0)));
        let found = store.sorted(set, order, only_unsaved);
        assert_eq!(found.len(), expected.len());
        for ((_, place), ((words, blob), (bits, _))) in found.into_iter().zip(expected) {
            let (value, found_bits) = store.get(place);
            assert_eq!(
                (&value.words[1..], value.blob, found_bits),
                (&words[1..], &blob[..], *bits)
            );
        }
    }
}

fn check(size: RowSize, order: Order, make: fn(u64) -> OwnedValue) {
    let (mut store, mut random) = (SetStore::new(size), SmallRng::seed_from_u64(1));
    let mut sets = vec![(0, Model::new()); 30];
    for _ in 0..400 {
        let which = random.random_range(0..sets.len());
        let (set, model) = &mut sets[which];
        let values = (0..random.random_range(1..=1 + which * which / 2))
            .map(|_| (make(random.random_range(0..3_000)), 1 << random.random_range(0..3)));
        let (values, mut bits): (Vec<_>, Vec<u32>) = values.unzip();
        let new = values.iter().zip(&bits).map(|(value, &bit)| {
            let (bits, is_saved) = model.entry(value.clone()).or_default();
            let new = bit & !std::mem::replace(bits, *bits | bit);
            *is_saved &= new == 0;
            new
        });
        let (new, blob_bytes) = (Vec::from_iter(new), values.iter().map(|it| it.1.len()).sum());
        let most = store.memory_bytes() + store.growth(values.len(), blob_bytes);
        store.open(set);
        store.add(values.iter().map(|value| (*set, row(value))), &mut bits);
        assert_eq!(bits, new);
        assert!(store.memory_bytes() <= most);
        assert!(store.contains(*set, row(&values[0])) && !store.contains(*set, row(&make(3_000))));
        assert_same(&store, *set, model, order);
        match random.random_range(0..8) {
            0 => (store.clear(set), model.clear()),
            1 => (store.mark_saved(*set), model.values_mut().for_each(|it| it.1 = true)),
            _ => continue,
        };
        assert_eq!(store.has_saved(*set), !model.is_empty());
    }
    assert!(store.cells.bytes() + size_of_val(&*store.pages) <= store.memory_bytes());
    for (set, model) in &mut sets {
        assert_same(&store, *set, model, order);
        store.clear(set);
    }
    assert_eq!((store.memory_bytes(), store.serialized_bytes()), (0, 0));
}

#[test]
fn sets_hold_what_maps_hold_while_others_grow_and_go() {
    check(RowSize::words(2), Order::Unsigned, number);
    check(RowSize { words: 1, has_blob: true }, Order::Bytes, text);
}
