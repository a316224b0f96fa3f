#include "analyzer/render/web/assets.h"

const unsigned char web_page_html[] = {
#include "analyzer/render/web/page_html.inc"
    0};

const unsigned char web_page_css[] = {
#include "analyzer/render/web/page_css.inc"
    0};

const unsigned char web_page_js[] = {
#include "analyzer/render/web/page_js.inc"
    0};

const unsigned char web_svg_js[] = {
#include "analyzer/render/web/svg_js.inc"
    0};
