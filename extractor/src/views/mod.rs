//! The facts as text for people and for models, and as numbers.

mod annotate;
mod phrases;
mod prompt;
