/* The files of this folder, as strings. */
#pragma once

extern const unsigned char web_page_html[], web_page_css[], web_page_js[], web_svg_js[];
