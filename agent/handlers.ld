/* Gathers the code of signal handlers, so that a handler can prefetch it. */
SECTIONS {
    .text.handlers : {
        HIDDEN(flamecar_handlers_begin = .);
        *_sigsafe.o(.text)
        HIDDEN(flamecar_handlers_end = .);
    }
} INSERT BEFORE .text;
