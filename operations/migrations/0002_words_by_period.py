import django.contrib.postgres.indexes
import django.contrib.postgres.search
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("operations", "0001_initial"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="proposalrow",
            name="proposal_words",
        ),
        migrations.AddIndex(
            model_name="proposalrow",
            index=django.contrib.postgres.indexes.GinIndex(
                models.Func(
                    output_field=django.contrib.postgres.search.SearchVectorField(),
                    template="array_to_tsvector(array_remove(string_to_array(words || 'p' || left(operation_id::text, 6), ' '), ''))",
                ),
                name="proposal_words_by_period",
            ),
        ),
    ]
