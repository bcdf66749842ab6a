echo '<result>Dropped. Nothing was pushed.</result>'
