#include "analyzer/render/page/assets.h"

const unsigned char page_html[] = {
#include "analyzer/render/page/page_html.inc"
    0};

const unsigned char page_css[] = {
#include "analyzer/render/page/page_css.inc"
    0};

const unsigned char page_js[] = {
#include "analyzer/render/page/page_js.inc"
    0};
