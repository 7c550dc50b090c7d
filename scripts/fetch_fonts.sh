#!/usr/bin/env bash
# Lay out the fonts that the shipped weights were trained with. Needs apt-get and npm, but no root.
# Usage: scripts/fetch_fonts.sh DIR
set -euo pipefail
mkdir -p "$1"/{.packages,sans,heavy,serif,display,brush,latin}
fonts=$(realpath "$1")
cd "$fonts/.packages"

for name in noto-cjk noto-cjk-extra wqy-microhei wqy-zenhei arphic-{gbsn00lp,gkai00mp,uming} \
    lxgw-wenkai smiley-sans babelstone-han cwtex-{yen,fs} kouzan-mouhitsu seto klee \
    reggae rocknroll liberation2 \
    dejavu-core open-sans roboto-unhinted lato urw-base35 crosextra-carlito lobster dancingscript \
    kaushanscript comic-neue quicksand comfortaa league-spartan leckerli-one; do
    [ -d "fonts-$name" ] && continue
    apt-get download -qq "fonts-$name"
    dpkg -x "fonts-$name"_*.deb "fonts-$name"
done
for name in fontsource/{zcool-{kuaile,qingke-huangyou,xiaowei},ma-shan-zheng,zhi-mang-xing} \
    fontsource/{long-cang,wdxl-lubrifont-sc,dela-gothic-one,m-plus-rounded-1c,mochiy-pop-one} \
    fontsource/{anton,oswald,playfair-display,orbitron,archivo-black,great-vibes} \
    fontsource/{russo-one,abril-fatface,poppins,barlow-condensed,montserrat} \
    fontsource/{lxgw-marker-gothic,chiron-goround-tc,yuji-{syuku,boku},potta-one,zen-antique} \
    chinese-fonts/{mksjh,mkwtyt,maple-mono-cn,tjl}; do
    directory=${name/\//-}
    compgen -G "$directory*" >/dev/null && continue
    archive=$(npm pack --silent "@$name")
    mkdir "$directory" && tar xzf "$archive" -C "$directory"
done

link() { # STYLE PATTERN…
    local style=$1 pattern
    shift
    for pattern; do find "$PWD" -name "$pattern" -exec ln -sfn -t "$fonts/$style" {} +; done
}
link sans NotoSansCJK-{Light,DemiLight,Regular,Medium}.ttc 'wqy-*.ttc' MapleMono-CN-{Light,Regular}
link heavy NotoSansCJK-{Medium,Bold,Black}.ttc MapleMono-CN-ExtraBold wqy-microhei.ttc
link serif NotoSerifCJK-{Light,Regular,SemiBold,Black}.ttc gbsn00lp.ttf gkai00mp.ttf uming.ttc \
    BabelStoneHan.ttf LXGWWenKai-{Regular,Bold}.ttf cwfs.ttf
link display {zcool,wdxl}'*-chinese-simplified-400-normal.woff' SmileySans-Oblique.ttf cwyen.ttf \
    'MaokenAssortedSans*' MaoKenTangYuan {dela,mochiy}'*-japanese-400-normal.woff' \
    'm-plus-*-japanese-800-normal.woff' ReggaeOne-Regular.ttf RocknRollOne-Regular.ttf
link brush {ma-shan-zheng,zhi-mang-xing,long-cang}-chinese-simplified-400-normal.woff \
    kouzan-mouhitsu{,-gyosho}.ttf gkai00mp.ttf LXGWWenKai-Bold.ttf
link display 'Tiejili*' {potta-one,zen-antique}-japanese-400-normal.woff
link brush yuji-{syuku,boku}-japanese-400-normal.woff setofont.ttf KleeOne-SemiBold.ttf
slices() { # STYLE FAMILY WEIGHT
    mkdir -p "$fonts/$1/$2-$3"
    link "$1/$2-$3" "$2-[0-9]*-$3-normal.woff"
}
slices display lxgw-marker-gothic 400
slices sans chiron-goround-tc 300
slices heavy chiron-goround-tc 800
# Few brush faces have the simplified characters, so those count twice.
for face in ma-shan-zheng zhi-mang-xing; do
    ln -sfn "$(readlink "$fonts/brush/$face"-chinese*)" "$fonts/brush/$face-again.woff"
done
# No face whose small letters are capitals, which would teach the reader to confuse the two.
link latin 'Liberation*.ttf' 'DejaVu*.ttf' OpenSans-{Light,Regular,Bold,ExtraBold,CondBold}.ttf \
    Roboto{,Condensed}-{Light,Regular,Bold,BoldItalic}.ttf Lato-{Light,Regular,Black}.ttf \
    {Nimbus,URW,P052,C059,Z003}'*.otf' 'Carlito-*.ttf' lobster.otf 'DancingScript-*.otf' \
    'Kaushan*.otf' ComicNeue-{Regular,Bold}.otf \
    {Quicksand,Comfortaa}-{Regular,Bold}.ttf LeagueSpartan-{Regular,Black}.otf 'Leckerli*.ttf' \
    {anton,oswald,playfair-display,orbitron,archivo-black}'-latin-[47]00-normal.woff' \
    {great-vibes,russo-one,abril-fatface,poppins,barlow-condensed,montserrat}'-latin-[47]00-normal.woff'
# Small print is often set in bitmaps. UMing holds them at these sizes.
for size in 12 15; do ln -sfn "$(readlink "$fonts/serif/uming.ttc")" "$fonts/serif/uming@$size.ttc"; done
