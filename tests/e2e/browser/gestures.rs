//! What a reader does with the window and the mouse, and where things then are.

use fantoccini::actions::{InputSource, MOUSE_BUTTON_LEFT, MouseActions, PointerAction};
use serde_json::{Value, json};

use super::Browser;

/// An element's place in the window, in CSS pixels.
#[derive(Debug, serde::Deserialize)]
pub(crate) struct Bounds {
    pub(crate) left: f64,
    pub(crate) right: f64,
    pub(crate) top: f64,
    pub(crate) bottom: f64,
}

impl Browser {
    pub(crate) fn leave_and_come_back(&self) {
        self.go("about:blank");
        self.runtime.block_on(self.client.back()).unwrap();
    }

    pub(crate) fn narrow_to(&self, width: u32) {
        self.runtime.block_on(self.client.set_window_size(width, 768)).unwrap();
    }

    #[track_caller]
    pub(crate) fn bounds(&self, xpath: &str) -> Bounds {
        let bounds = self.ask_about(xpath, "return element.getBoundingClientRect().toJSON()");
        serde_json::from_value(bounds).unwrap()
    }

    /// Whether it is rendered, and whole in the window below the bar.
    #[track_caller]
    pub(crate) fn is_in_view(&self, xpath: &str) -> bool {
        let script = "const { top, bottom } = element.getBoundingClientRect();
            const bar = document.querySelector('nav').getBoundingClientRect();
            return element.checkVisibility() && top >= bar.bottom && bottom <= innerHeight";
        self.ask_about(xpath, script) == true
    }

    /// Drags the mouse from the start of one element to the end of another, and gives what is selected.
    #[track_caller]
    pub(crate) fn drag_over(&self, first: &str, last: &str) -> String {
        self.ask_about(first, "element.scrollIntoView()");
        let (from, to) = (self.bounds(first), self.bounds(last));
        let move_to = |x, y| PointerAction::MoveTo { duration: None, x, y };
        let drag = MouseActions::new("mouse".to_owned())
            .then(move_to(from.left + 1.0, from.top + 5.0))
            .then(PointerAction::Down { button: MOUSE_BUTTON_LEFT })
            .then(move_to(to.right - 2.0, to.bottom - 5.0))
            .then(PointerAction::Up { button: MOUSE_BUTTON_LEFT });
        self.runtime.block_on(self.client.perform_actions(drag)).unwrap();
        self.ask_about(first, "return getSelection().toString()").as_str().unwrap().to_owned()
    }

    /// Runs a script, in which it is `element`.
    #[track_caller]
    pub(crate) fn ask_about(&self, xpath: &str, script: &str) -> Value {
        let script = format!("const element = arguments[0]; {script}");
        self.runtime.block_on(self.client.execute(&script, vec![json!(self.find(xpath))])).unwrap()
    }
}
