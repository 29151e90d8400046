//! What a draft guessed, in words for whoever will edit it.

use super::guesses::{Guess, Slot, Value};

impl Guess {
    pub(super) fn doubts(&self) -> Vec<String> {
        let mut doubts = self.notes.clone();
        if self.site[..3].contains(&None) {
            doubts.push("the grid, which may cover only part of the data".to_owned());
        }
        if self.site[3..6].contains(&None) {
            doubts.push("the block".to_owned());
        }
        if self.site[6].is_none() && self.uses_dynamic_shared {
            doubts.push("the bytes of shared memory".to_owned());
        }
        let mut name_all = |what: &str, is_meant: &dyn Fn(&Slot) -> bool| {
            let slots = self.args.iter().flat_map(|arg| &arg.slots);
            let names: Vec<&str> = slots.filter(|it| is_meant(it)).map(|it| &*it.name).collect();
            if !names.is_empty() {
                doubts.push(format!("{what} {}", names.join(", ")));
            }
        };
        let has_one_element = |slot: &Slot| matches!(&slot.value, Value::Length(it) if it == "1");
        name_all("the value of", &|slot| !slot.is_pointer && !slot.is_from_host);
        name_all("the length of", &|slot| {
            slot.is_pointer && !slot.is_from_host && !has_one_element(slot)
        });
        name_all("a length of one element (all that the trial run touched) for", &has_one_element);
        name_all("the range of the integers in", &Slot::holds_indices);
        name_all("the type of the elements of", &|slot| slot.is_pointer && slot.element.is_none());
        for (name, element) in &self.constants {
            doubts.push(match element {
                Some(_) => format!("the contents of {name}"),
                None => format!("zeros for {name}; give its contents under [constants]"),
            });
        }
        doubts
    }
}
