//! What a kernel's text and its launch site suggest for each argument.

use warpsmith_rewrite::{Files, KernelSource, struct_fields};
use warpsmith_syntax::tokens;
use warpsmith_workload::Element;

/// Room for a trial run, in elements.
const AMPLE_LENGTH: i64 = 1 << 22;
const MOST_AMPLE_LENGTH: i64 = 1 << 25;
const AMPLE_SHARED_BYTES: &str = "32768";
/// An integer whose name holds one of these words is seldom a size.
const SMALL_BY_NAME: [(&[&str], i64); 6] = [
    (&["pad", "offset", "start", "begin", "mode", "flag", "axis"], 0),
    (&["stride", "dilation", "group", "step", "incx", "incy"], 1),
    (&["ksize", "kernel_", "radius", "filter", "window"], 3),
    (&["batch", "iter", "displacement"], 4),
    (&["ratio"], 2),
    (&["pooled"], 7),
];

#[derive(Clone, PartialEq)]
pub(super) struct Guess {
    pub(super) kernel: String,
    pub(super) args: Vec<Arg>,
    /// Grid, block and shared bytes; `None` where the launch site does not say.
    pub(super) site: [Option<String>; 7],
    axes: usize,
    /// For each axis, the parameter that the kernel's bounds check holds its index below.
    bounds: [Option<String>; 3],
    pub(super) uses_dynamic_shared: bool,
    /// Of every free size. Random integers stay below it, as indices must.
    pub(super) size: i64,
    /// The `__constant__` variables that the host would fill.
    pub(super) constants: Vec<(String, Option<Element>)>,
    /// Guesses that the rest does not show.
    pub(super) notes: Vec<String>,
}

/// How much of what the host code says a draft keeps. It gives up more until the kernel runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kept {
    All,
    Sizes,
    Formulas,
}

#[derive(Clone, PartialEq)]
pub(super) struct Arg {
    pub(super) name: String,
    pub(super) type_text: String,
    pub(super) is_struct: bool,
    /// One, or a struct's fields.
    pub(super) slots: Vec<Slot>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Slot {
    pub(super) name: String,
    pub(super) is_pointer: bool,
    /// `None` if the type says nothing that a spec can use.
    pub(super) element: Option<Element>,
    pub(super) element_bytes: u64,
    /// In a struct.
    pub(super) alignment: Option<usize>,
    pub(super) value: Value,
    pub(super) is_from_host: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Value {
    /// An integer that the draft is free to choose.
    Size(i64),
    /// A large number from the launch site, which may be too large to try.
    Passed(i64),
    /// As TOML.
    Fixed(String),
    Length(String),
    /// The length that the host allocates.
    Allocated(String),
    /// Of a tensor accessor with this many dimensions.
    Shape(usize),
}

impl Guess {
    /// `types` are the parameters' as compiled; none for an `extern "C"` kernel.
    pub(super) fn new(
        kernel: String,
        source: &KernelSource,
        types: &[String],
        files: &Files,
    ) -> Self {
        let parameters = source.parameters.iter().enumerate();
        let args = parameters
            .map(|(at, it)| Arg::new(&it.name, types.get(at).unwrap_or(&it.type_text), files))
            .collect();
        Self {
            kernel,
            args,
            site: Default::default(),
            axes: source.axes(),
            bounds: source.index_bounds(),
            uses_dynamic_shared: source.text.contains("extern __shared__"),
            size: 0,
            constants: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub(super) fn sized(&self, size: i64, kept: Kept) -> Self {
        let mut sized = Self { size, ..self.clone() };
        let ample = if kept == Kept::Formulas { AMPLE_LENGTH } else { self.ample_length() };
        for slot in sized.args.iter_mut().flat_map(|arg| &mut arg.slots) {
            slot.value = match slot.value {
                Value::Size(_) => Value::Size(size),
                Value::Passed(_) if kept == Kept::Formulas => Value::Size(size),
                Value::Length(_) => Value::Length(ample.to_string()),
                Value::Allocated(_) if kept != Kept::All => Value::Length(ample.to_string()),
                _ => continue,
            };
            slot.is_from_host = false;
        }
        let is_large = |text: &String| text.parse::<i64>().is_ok_and(|blocks| blocks > 1024);
        for blocks in sized.site[..3].iter_mut().filter(|_| kept == Kept::Formulas) {
            blocks.take_if(|it| is_large(it));
        }
        sized
    }

    /// Whether all its sizes are the host's own, and so worth keeping though a whole run takes long.
    pub(super) fn has_real_sizes(&self) -> bool {
        let mut slots = self.args.iter().flat_map(|arg| &arg.slots);
        !self.site[..6].contains(&None)
            && !slots.any(|it| matches!(it.value, Value::Size(_) | Value::Shape(_)))
    }

    /// Room for the product of the sizes that the host passes, and of a grid that is a number.
    fn ample_length(&self) -> i64 {
        let passed = self.args.iter().filter(|arg| arg.is_integer() && arg.slots[0].is_from_host);
        let numbers = passed.filter_map(|arg| match &arg.slots[0].value {
            Value::Passed(size) => Some(*size),
            Value::Fixed(text) => text.parse().ok(),
            _ => None,
        });
        let blocks = self.site[..3].iter().flatten().filter_map(|it| it.parse().ok());
        let product =
            numbers.chain(blocks).fold(4, |product: i64, it| product.saturating_mul(it.max(1)));
        product.clamp(AMPLE_LENGTH, MOST_AMPLE_LENGTH)
    }

    /// The position, name and value of each parameter that is a size.
    pub(super) fn free_sizes(&self) -> Vec<(usize, String, i64)> {
        let size = |(position, arg): (usize, &Arg)| match arg.slots[0].value {
            Value::Size(size) | Value::Passed(size) if !arg.is_struct => {
                Some((position, arg.name.clone(), size))
            }
            _ => None,
        };
        self.args.iter().enumerate().filter_map(size).collect()
    }

    /// Whether the grid's formula names the parameter at `position`.
    pub(super) fn bounds_threads(&self, position: usize) -> bool {
        let name = &self.args[position].name;
        self.geometry()[..3].iter().any(|size| tokens::mentions(size.as_bytes(), name))
    }

    /// What the launch site does not say is guessed: a thread for each index below its bound, or else for
    /// each value of the first sizes.
    pub(super) fn geometry(&self) -> [String; 7] {
        let usual = [[256, 1, 1], [16, 16, 1], [8, 8, 4]][self.axes.clamp(1, 3) - 1];
        let block = |axis: usize| self.site[3 + axis].clone().unwrap_or(usual[axis].to_string());
        let sizes = self.free_sizes();
        let blocks = |axis: usize| {
            let is_integer =
                |name: &&String| self.args.iter().any(|it| it.name == **name && it.is_integer());
            let bound = self.bounds[axis].as_ref().filter(is_integer);
            let size = bound.or(sizes.get(axis).or(sizes.first()).map(|it| &it.1));
            let size = size.cloned().unwrap_or(self.size.to_string());
            match block(axis).parse::<u32>() {
                _ if axis >= self.axes => "1".to_owned(),
                Ok(1) => size,
                Ok(threads) => format!("({size} + {}) / {threads}", threads.saturating_sub(1)),
                Err(_) => size,
            }
        };
        std::array::from_fn(|at| {
            self.site[at].clone().unwrap_or_else(|| match at {
                0..3 => blocks(at),
                3..6 => block(at - 3),
                _ => if self.uses_dynamic_shared { AMPLE_SHARED_BYTES } else { "0" }.to_owned(),
            })
        })
    }
}

impl Arg {
    pub(super) fn is_integer(&self) -> bool {
        !self.is_struct
            && !self.slots[0].is_pointer
            && self.slots[0].element.is_some_and(|it| !it.is_float())
    }

    fn new(name: &str, type_text: &str, files: &Files) -> Self {
        let bare = type_text.replace("const", "");
        let fields = match Element::of_type(type_text) {
            _ if type_text.contains('*') => None,
            Some((_, lanes)) => (lanes > 1).then(|| vec![(type_text.to_owned(), name.to_owned())]),
            None => struct_fields(files, bare.trim().rsplit("::").next().unwrap_or_default()),
        };
        let slots = fields.as_ref().map_or_else(
            || vec![Slot::new(name, type_text)],
            |fields| {
                fields.iter().flat_map(|(type_text, name)| Slot::lanes(name, type_text)).collect()
            },
        );
        Self {
            name: name.to_owned(),
            type_text: type_text.to_owned(),
            is_struct: fields.is_some(),
            slots,
        }
    }
}

impl Slot {
    pub(super) fn holds_indices(&self) -> bool {
        self.is_pointer && self.element.is_some_and(|it| !it.is_float() && it.bytes() >= 4)
    }

    fn new(name: &str, type_text: &str) -> Self {
        let accessor = type_text.split_once("TensorAccessor<").and_then(|(_, arguments)| {
            let (element, rest) = arguments.split_once(',')?;
            Some((element, rest.chars().find_map(|c| c.to_digit(10))? as usize))
        });
        let known = Element::of_type(accessor.map_or(type_text, |it| it.0));
        let (element, is_pointer) =
            (known.map(|it| it.0), type_text.contains('*') || accessor.is_some());
        let small = SMALL_BY_NAME
            .iter()
            .find(|(words, _)| words.iter().any(|word| name.to_lowercase().contains(word)));
        let value = match (accessor, element) {
            (Some((_, dimensions)), _) => Value::Shape(dimensions),
            _ if is_pointer => Value::Length(AMPLE_LENGTH.to_string()),
            (_, Some(element)) if element.is_float() => Value::Fixed("1.5".to_owned()),
            (_, None | Some(Element::I8 | Element::U8)) => Value::Fixed("1".to_owned()),
            _ => small.map_or(Value::Size(0), |(_, value)| Value::Fixed(value.to_string())),
        };
        let element_bytes = known.map_or(4, |(element, lanes)| element.bytes() * lanes) as u64;
        Self {
            name: name.to_owned(),
            is_pointer,
            element,
            element_bytes,
            alignment: None,
            value,
            is_from_host: false,
        }
    }

    /// A vector such as `int2` is a field for each lane.
    fn lanes(name: &str, type_text: &str) -> Vec<Self> {
        let slot = Self::new(name, type_text);
        let lanes = Element::of_type(type_text).filter(|_| !slot.is_pointer).map_or(1, |it| it.1);
        let alignment = [2, 4].contains(&lanes).then_some(slot.element_bytes.min(16) as usize);
        let lane = |lane: usize| {
            let name = if lanes > 1 {
                format!("{name}.{}", &"xyzw"[lane..=lane])
            } else {
                name.to_owned()
            };
            Self { name, alignment: alignment.filter(|_| lane == 0), ..slot.clone() }
        };
        (0..lanes).map(lane).collect()
    }
}
