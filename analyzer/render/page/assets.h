/* The files of this folder, as strings. */
#pragma once

extern const unsigned char page_html[], page_css[], page_js[];
