//! A thin binding to the system's isl. A failure, such as running out of operations, makes a null
//! object, which isl passes along until a query answers `None`.

use std::ffi::{CString, c_char, c_int, c_long, c_ulong, c_void};
use std::marker::PhantomData;

type Raw = *mut c_void;

const CONTINUE_ON_ERROR: c_int = 1;

#[link(name = "isl")]
unsafe extern "C" {
    safe fn isl_ctx_alloc() -> Raw;
    fn isl_ctx_free(ctx: Raw);
    fn isl_options_set_on_error(ctx: Raw, policy: c_int) -> c_int;
    fn isl_ctx_set_max_operations(ctx: Raw, most: c_ulong);
    fn isl_ctx_reset_operations(ctx: Raw);
    fn isl_ctx_reset_error(ctx: Raw);
    fn isl_ctx_last_error(ctx: Raw) -> c_int;
    fn isl_map_read_from_str(ctx: Raw, text: *const c_char) -> Raw;
    fn isl_map_copy(map: Raw) -> Raw;
    fn isl_map_free(map: Raw) -> Raw;
    fn isl_map_reverse(map: Raw) -> Raw;
    fn isl_map_intersect(a: Raw, b: Raw) -> Raw;
    fn isl_map_union(a: Raw, b: Raw) -> Raw;
    fn isl_map_apply_range(a: Raw, b: Raw) -> Raw;
    fn isl_map_is_empty(map: Raw) -> c_int;
    fn isl_map_wrap(map: Raw) -> Raw;
    fn isl_set_apply(set: Raw, map: Raw) -> Raw;
    fn isl_set_project_out_all_params(set: Raw) -> Raw;
    fn isl_set_dim_min_val(set: Raw, dimension: c_int) -> Raw;
    fn isl_set_dim_max_val(set: Raw, dimension: c_int) -> Raw;
    fn isl_val_zero(ctx: Raw) -> Raw;
    fn isl_val_is_int(value: Raw) -> c_int;
    fn isl_val_get_num_si(value: Raw) -> c_long;
    fn isl_val_free(value: Raw) -> Raw;
}

pub(super) struct Context(Raw);

/// A relation between integer tuples.
pub(super) struct Map<'c>(Raw, PhantomData<&'c Context>);

impl Context {
    pub(super) fn new() -> Self {
        let raw = isl_ctx_alloc();
        // SAFETY: the context is new, and isl accepts a null one.
        unsafe { isl_options_set_on_error(raw, CONTINUE_ON_ERROR) };
        Self(raw)
    }

    /// Work fails once it has taken `most_operations` from now.
    pub(super) fn start_over(&self, most_operations: u32) {
        // SAFETY: the context is live.
        unsafe {
            isl_ctx_set_max_operations(self.0, most_operations.max(1).into());
            isl_ctx_reset_operations(self.0);
            isl_ctx_reset_error(self.0);
        }
    }

    /// Whether anything has failed since the last [`Context::start_over`].
    pub(super) fn failed(&self) -> bool {
        // SAFETY: the context is live.
        unsafe { isl_ctx_last_error(self.0) != 0 }
    }

    /// Ends the work begun by [`Context::start_over`], and tells how many operations it took.
    /// isl has no call for that, so this finds the least limit under which it would go on.
    pub(super) fn finish(&self) -> u32 {
        // SAFETY: the context is live, and the probe's value is freed.
        let exceeded = |limit: u32| unsafe {
            isl_ctx_set_max_operations(self.0, limit.into());
            let probe = isl_val_zero(self.0);
            isl_val_free(probe);
            probe.is_null()
        };
        (0..31)
            .rev()
            .fold(0, |used, bit| if exceeded(used | 1 << bit) { used | 1 << bit } else { used })
    }

    pub(super) fn parse(&self, text: &str) -> Option<Map<'_>> {
        let text = CString::new(text).ok()?;
        // SAFETY: the context is live, and the text ends in a zero.
        let raw = unsafe { isl_map_read_from_str(self.0, text.as_ptr()) };
        (!raw.is_null()).then_some(Map(raw, PhantomData))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: every map borrows the context, so none is left.
        unsafe { isl_ctx_free(self.0) }
    }
}

impl Map<'_> {
    pub(super) fn reversed(&self) -> Self {
        // SAFETY: isl consumes the copy.
        Self(unsafe { isl_map_reverse(self.copy()) }, PhantomData)
    }

    pub(super) fn intersect(&self, other: &Self) -> Self {
        self.combine(other, isl_map_intersect)
    }

    pub(super) fn union(&self, other: &Self) -> Self {
        self.combine(other, isl_map_union)
    }

    /// This relation, and then the other.
    pub(super) fn then(&self, other: &Self) -> Self {
        self.combine(other, isl_map_apply_range)
    }

    pub(super) fn is_empty(&self) -> Option<bool> {
        // SAFETY: the map is live or null.
        let answer = unsafe { isl_map_is_empty(self.0) };
        (answer >= 0).then_some(answer == 1)
    }

    /// The least and greatest number that `measure` gives a related pair, where there is one.
    pub(super) fn extremes(&self, measure: &Self) -> [Option<i64>; 2] {
        // SAFETY: each call consumes copies or the result before it, and the value is freed once.
        [isl_set_dim_min_val, isl_set_dim_max_val].map(|extreme| unsafe {
            let numbers = isl_set_apply(isl_map_wrap(self.copy()), measure.copy());
            let value = extreme(isl_set_project_out_all_params(numbers), 0);
            let number = (isl_val_is_int(value) == 1).then(|| isl_val_get_num_si(value));
            isl_val_free(value);
            number
        })
    }

    fn combine(&self, other: &Self, operation: unsafe extern "C" fn(Raw, Raw) -> Raw) -> Self {
        // SAFETY: the operation consumes the two copies.
        Self(unsafe { operation(self.copy(), other.copy()) }, PhantomData)
    }

    fn copy(&self) -> Raw {
        // SAFETY: the map is live or null.
        unsafe { isl_map_copy(self.0) }
    }
}

impl Clone for Map<'_> {
    fn clone(&self) -> Self {
        Self(self.copy(), PhantomData)
    }
}

impl Drop for Map<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the only owner of its reference.
        unsafe { isl_map_free(self.0) };
    }
}
