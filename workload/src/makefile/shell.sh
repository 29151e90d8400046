#!/bin/sh
# make's shell in a dry run. Even `make -n` runs some recipes: those that remake an included file,
# those marked `+`, and whole lines that mention $(MAKE). Of them, only a plain call of make runs here.
for line; do :; done
words='[^;&|<>`$()]*'
shell=$(command -v bash || echo /bin/sh)

# Output goes to a pipe only for $(shell …), whose answer the flags may hold.
if [ -p /dev/stdout ]; then
  exec "$shell" -c "$line"
fi
if ! printf '%s\n' "$line" | grep -Evq "^ *(cd $words(&&|;) *)?make( $words)?\$"; then
  exec "$shell" -c "$line"
fi
