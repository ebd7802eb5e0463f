/* Punycode (RFC 3492), in which Cython writes names outside ASCII. */
#pragma once

/* UTF-8, for the caller to free; NULL if `text` is not valid. `delimiter` stands for the standard's "-". */
char *punycode_decode(const char *text, char delimiter);
